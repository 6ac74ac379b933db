# shellcheck shell=bash
# Stands in for Git LFS in a sandbox, as git's filter and as `git lfs`. It lies in the workspace's .git folder, whose
# repository holds the content of every large file.
set -e
linked() { git --git-dir="$(dirname "$0")" cat-file "$1" "refs/triyoke/linked:lfs/$2"; }

case ${1-} in
  smudge | clean)
    input=$(mktemp)
    trap 'rm -f "$input"' EXIT
    cat >"$input"
    ;;&
  smudge)
    oid=$(head -c 1024 "$input" | LC_ALL=C sed -n '2s/^oid sha256:\([0-9a-f]\{64\}\)\r\?$/\1/p')
    if [ "$oid" ] && linked -e "$oid" 2>/dev/null; then linked blob "$oid"; else cat "$input"; fi
    ;;
  clean)
    # Only a pointer that the repository has already leads to content on its server. Anything else is committed whole.
    read -r oid _ < <(sha256sum <"$input")
    printf -v pointer 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %s\n' "$oid" "$(wc -c <"$input")"
    id=$(printf %s "$pointer" | git hash-object --stdin)
    if git cat-file -e "$id" 2>/dev/null; then printf %s "$pointer"; else cat "$input"; fi
    ;;
  # A set-up may ask for the files, which are all here.
  install | fetch | pull | checkout) ;;
  *)
    echo 'Git LFS is not installed. Its files are checked out, and new content is committed as an ordinary file.' >&2
    exit 1
    ;;
esac
