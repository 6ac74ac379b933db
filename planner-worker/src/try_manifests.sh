# shellcheck shell=bash
# shellcheck disable=SC2329 # try_each calls the functions by name.
# Downloads what a repository's manifests name, wherever they are, only to learn which hosts that takes.
# It fails if any download does. It changes the manifests, so its sandbox is of no further use.
root=$PWD
npmrc=$root/.npmrc
[ -f "$npmrc" ] || npmrc=$(git rev-parse --show-toplevel)/.npmrc
status=0
# Of each kind. More of them would only ask the same hosts again.
most_tried=6

# Names the files that pass find's tests, those nearest to the root first. It skips others' code and test data.
manifests() {
  find . -regextype posix-extended -type d \
    -regex '.*/(\.git|node_modules|site-packages|vendor|third_party|testdata|(__)?fixtures(__)?)' -prune \
    -o -type f \( "$@" \) -printf '%d %p\0' | sort -zn | cut -zd ' ' -f 2-
}

# Runs $2 in the folder of each manifest on standard input for which $1 holds. Both get the manifest's path.
try_each() {
  local tried=0 manifest
  while ((tried < most_tried)) && IFS= read -rd '' manifest; do
    cd "$root/${manifest%/*}" || continue
    "$1" "$root/$manifest" </dev/null || continue
    tried=$((tried + 1))
    "$2" "$root/$manifest" </dev/null || status=1
  done
  cd "$root" || exit
}

# Rewrites a package.json without what only pnpm or Yarn understand, and fails if it needs nothing from outside.
prepare_for_npm() {
  node - "$1" <<'JS'
const fs = require("fs");
const manifest = JSON.parse(fs.readFileSync(process.argv[2], "utf8").trim());
const { dependencies, devDependencies, optionalDependencies } = manifest;
const outside = Object.entries({ ...optionalDependencies, ...devDependencies, ...dependencies })
  .filter(([, range]) => !/^(workspace|link|portal|patch|file):/.test(range))
  .map(([name, range]) => [name, /^catalog:/.test(range) ? "*" : range]);
const { name, version } = manifest;
fs.writeFileSync(process.argv[2], JSON.stringify({ name, version, dependencies: Object.fromEntries(outside) }));
process.exit(outside.length ? 0 : 1);
JS
}

npm_install() {
  local settings=()
  # A workspace's packages take their registry from its root.
  [ ! -f "$npmrc" ] || [ .npmrc -ef "$npmrc" ] || settings=(--userconfig "$npmrc")
  timeout 120 npm install --ignore-scripts --no-audit --no-fund --legacy-peer-deps --fetch-retries=0 "${settings[@]}"
}

pip_download() {
  [ -x /tmp/probe/bin/pip ] || python3 -m venv /tmp/probe
  timeout 120 /tmp/probe/bin/pip download --retries 0 --dest /tmp/probe/downloads "$@"
}

has_lines() { grep -q '^[[:space:]]*[^#[:space:]]' "$1"; }
pip_requirements() { pip_download -r "$1"; }

names_python_packages() {
  grep -qE -e '^dependencies *= *\[[^]]*($|["'\''])' -e install_requires \
    -e '^\[(packages|dependency-groups|project\.optional-dependencies|tool\.poetry\..*dependencies)\]' "$1"
}
# Whichever tool installs these gets them from the same index, and one package that every index has shows the way to it.
pip_index() { pip_download --no-deps setuptools; }

names_crates() { grep -qE '^\[.*dependencies' "$1" && command -v cargo; }
cargo_fetch() { CARGO_NET_RETRY=0 timeout 120 cargo fetch; }

names_modules() { grep -q '^require' "$1" && command -v go; }
go_download() { timeout 120 go mod download; }

try_each prepare_for_npm npm_install < <(manifests -name package.json)
try_each has_lines pip_requirements < <(manifests -name '*requirements*.txt' -o -path '*/requirements/*.txt')
try_each names_python_packages pip_index < <(manifests -regex '.*/(pyproject\.toml|setup\.py|setup\.cfg|Pipfile)')
try_each names_crates cargo_fetch < <(manifests -name Cargo.toml)
try_each names_modules go_download < <(manifests -name go.mod)
exit "$status"
