#!/bin/sh
# Writes the image's root file system to standard output as a tar, using this host's Debian mirror
# and no image registry. Run it in this folder, or in a copy of it.
set -eu

for tool in mmdebstrap micromamba; do
    if ! command -v "$tool" >/dev/null; then
        echo "$tool is not installed; an image built without a registry takes Debian from" \
            "mmdebstrap (apt-get install mmdebstrap) and Node and uv from micromamba" >&2
        exit 1
    fi
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

mirror() {
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' "Label: $1" | head -n 1
}
main=$(mirror Debian)
security=$(mirror Debian-Security)
# With no sources given, mmdebstrap uses Debian's own.
set --
[ -z "$main" ] || set -- "deb $main trixie main"
[ -z "$main" ] || [ -z "$security" ] || set -- "$@" "deb $security trixie-security main"

echo "installing Node and uv" >&2
micromamba create --yes --quiet --always-copy --prefix "$scratch/node" --relocate-prefix /opt/node \
    --override-channels --channel conda-forge nodejs=24 uv >&2
rm -rf "$scratch/node/conda-meta" "$scratch"/node/lib/*.a

# The sources are removed at the end because a mirror's address may hold a password.
# shellcheck disable=SC2016 # the hooks get the new root as $1
mmdebstrap --variant=apt --format=tar --skip=cleanup/run --include="$(paste -s -d , packages.txt)" \
    --dpkgopt="$(cat dpkg.cfg)" \
    --essential-hook='mkdir -p "$1/etc/postgresql-common" "$1/opt/node"' \
    --essential-hook='upload createcluster.conf /etc/postgresql-common/createcluster.conf' \
    --customize-hook="sync-in '$scratch/node' /opt/node" \
    --customize-hook='upload clock.c /clock.c' \
    --customize-hook='upload setup.sh /setup.sh' \
    --customize-hook='chroot "$1" sh -c "chown -R 0:0 /opt/node && chmod -R a+rX /opt/node && sh /setup.sh"' \
    --customize-hook='cd "$1" && rm setup.sh etc/hostname etc/resolv.conf && : >etc/apt/sources.list' \
    trixie - "$@"
