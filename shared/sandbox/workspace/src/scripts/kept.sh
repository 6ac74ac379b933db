# shellcheck shell=bash disable=SC2154 # The caller sets $notes.
# Functions that pack and unpack what a set-up made. `begin` comes first, at the workspace's root.
set -eo pipefail
shopt -s nullglob dotglob

# Notes the time, the root, and the commit with its files.
begin() {
  mkdir -p "$notes"
  printf %s "$PWD" >"$notes/root"
  { git rev-parse HEAD && git ls-files -z --stage; } >"$notes/commit"
}

# Goes to the root, and sets $scratch to the folders for temporary files and $spared to find's test for what is Triyoke's.
locate() {
  local folder
  root=$(<"$notes/root") scratch=()
  cd "$root"
  for folder in /tmp /dev/shm /var/tmp /run/lock /run/postgresql; do
    [[ -L $folder || ! -w $folder ]] || scratch+=("$folder")
  done
  spared=(-path '/tmp/.triyoke-*' -o -path '/tmp/triyoke-*' -o -path /tmp/skills -o -path "$root/.git")
}

# Lists for `pack` all that a reset restores, but for two download caches and git's older files. The input is a note.
list_whole() {
  local queues=(/dev/mqueue/*)
  ((${#queues[@]} == 0))
  locate
  cat >"$notes/ended"
  [[ -z $(files_naming_the_proxy) ]]
  {
    find "$root" ~ "${scratch[@]}" -mindepth 1 \( "${spared[@]}" -o -path ~/.cache/pip -o -path ~/.npm/_cacache \) -prune \
      -o -uid "$EUID" ! -type s -print0
    find "$root/.git" -cnewer "$notes/root" ! -type d -print0
    printf '%s\0' "$notes/ended"
  } >"$notes/list"
}

# The proxy's port is another in each sandbox, so a settings file that holds it serves no other.
files_naming_the_proxy() {
  find "$root" ~ "${scratch[@]}" \( "${spared[@]}" -o -name node_modules -o -name site-packages -o -name .cache -o -name .npm \) \
    -prune -o -type f -size -32k -cnewer "$notes/root" -exec grep -lIw -e "${HTTP_PROXY##*:}" {} + || true
}

# Prints the outermost files and folders that are no part of the commit.
outputs() {
  local path
  git ls-files -z --others --directory | while IFS= read -rd '' path; do printf '%s\0' "$root/${path%/}"; done
  find ~ "${scratch[@]}" -mindepth 1 -maxdepth 1 ! \( "${spared[@]}" \) -uid "$EUID" -print0
}

# Lists for `pack` what package managers installed, and notes what else the set-up made.
list_dependencies() {
  local path installed=() present=()
  locate
  while IFS= read -rd '' path; do
    if [[ $path == */node_modules || $path == */.pnpm-store ]]; then
      installed+=("$path")
    elif [[ -f $path/pyvenv.cfg ]]; then
      installed+=("$path"/{pyvenv.cfg,CACHEDIR.TAG,.gitignore,bin,etc,include,lib,lib64,share})
    elif ! is_incidental "$path"; then
      printf '%s%s\0' "$path" "$(if is_filled "$path"; then echo /; fi)"
    fi
  done < <(outputs) >"$notes/made"
  installed+=(
    ~/.cache/{Cypress,ms-playwright,node,pip,puppeteer,pypoetry,uv,yarn} ~/.local/lib ~/.local/share/{pnpm,uv,virtualenvs}
    ~/.npm/_cacache ~/.yarn/berry ~/.cargo/registry ~/go/pkg/mod
  )
  for path in ~/.local/bin/*; do
    if [[ -L $path ]] || grep -qsF "../bin/${path##*/}," ~/.local/lib/python*/site-packages/*.dist-info/RECORD /dev/null; then
      installed+=("$path")
    fi
  done
  for path in "${installed[@]}"; do
    [[ ! -e $path ]] || present+=("$path")
  done
  ((${#present[@]}))
  [[ -z $(copies_of_the_app "${present[@]}") ]]
  find "${present[@]}" -path '*/node_modules/.cache' -prune -o ! -type s -print0 >"$notes/list"
  printf '%s\0' "$notes/made" >>"$notes/list"
}

# Whether a tool left $1 behind in passing, so that a later set-up may not.
is_incidental() {
  [[ $1 == */__pycache__ || $1 == ~/.* || $1 == ~/go || $1 =~ ^/tmp/(\.|tmp|pip-|uv-|.*compile-cache) ]]
}

is_filled() {
  local entries=("$1"/*)
  ((${#entries[@]}))
}

# Names signs that the folders $@ hold code of this commit, which a later one must not find there.
copies_of_the_app() {
  find "$@" -name direct_url.json -exec grep -lE '"dir_info": ?\{("editable": ?false)?\}|"url": ?"git\+file' {} + || true
  find "$@" -name direct_url.json -exec grep -lE '"archive_info".*"url": ?"file:|"url": ?"file:.*"archive_info"' {} + || true
  git grep -lE -e '--find-links|pip3? install.* -f ' -- '*.sh' '*Makefile' '*requirements*' || true
  find "$@" -path '*/site-packages/*.egg' -prune -print
  git grep -lE '"file:|"injected"' -- ':(glob)**/package.json' || true
}

has_made_as_much() {
  local path
  while IFS= read -rd '' path; do
    if [[ $path == */ ]]; then is_filled "$path"; else [[ -e $path || -L $path ]]; fi
  done <"$notes/made"
}

# Build tools compare times, which only this format keeps exactly. Exit code 1 means that the browser wrote meanwhile.
pack() {
  tar --create --format posix --sparse --no-recursion --null --files-from "$notes/list" --file - || (($? == 1))
}

unpack() {
  tar --extract --directory / --preserve-permissions --delay-directory-restore --file - "$@"
}

# The commit's files are replaced too, since the set-up may have changed or removed some.
unpack_whole() {
  locate
  find "$root" "${scratch[@]}" -mindepth 1 -maxdepth 1 ! \( "${spared[@]}" \) -uid "$EUID" -exec rm -rf {} +
  unpack
  git -c core.fsmonitor=false update-index -q --refresh >/dev/null || true
}

unpack_dependencies() {
  unpack --skip-old-files
}
