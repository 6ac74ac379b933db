# shellcheck shell=bash
# Defines `list`, which names the files that package managers have downloaded, relative to the home folder.
cd || exit
list() {
  find .cache/pip/http .cache/pip/http-v2 .npm/_cacache/content-v2 .npm/_cacache/index-v5 .cache/uv \
    .cargo/registry/cache .cargo/registry/index go/pkg/mod/cache/download \
    \( -name '*.tmp' -o -name '.tmp*' -o -name '*.lock' \) -prune -o ! -type d -print 2>/dev/null | LC_ALL=C sort
}
