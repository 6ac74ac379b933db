# shellcheck shell=bash
# Functions for submodules and Git LFS files. Their content came with the repository, as the tree $linked.
linked=refs/triyoke/linked
root=$PWD

# Prints "COMMIT PATH" for each submodule of the repository in the current folder, each ended by a zero byte.
submodules() { git ls-files -z --stage | sed -zn 's/^160000 \([0-9a-f]*\) 0\t/\1 /p'; }

# Prints the name that .gitmodules gives to the submodule at $1, if it gives one.
name_of() {
  local key value
  while IFS=$'\n' read -rd '' key value; do
    key=${key#submodule.}
    [ "$value" != "$1" ] || { echo "${key%.path}" && return; }
  done < <(git config -z --file .gitmodules --get-regexp '^submodule\..*\.path$' 2>/dev/null)
}

is_empty() { [ -z "$(ls -A -- "$1" 2>/dev/null)" ]; }

is_brought() { git -C "$root" cat-file -e "$linked:submodules/$1" 2>/dev/null; }

# Makes the repository in the current folder check large files out with their content.
use_large_files() {
  local lfs driver=lfs
  # An image's own Git LFS would look for a server, and keep new content out of commits.
  if command -v git-lfs >/dev/null; then
    driver=triyoke-lfs
    echo "* filter=$driver" >"$(git rev-parse --git-path info/attributes)"
  fi
  [ -e "$root/.git/triyoke-lfs" ] && git -C "$root" cat-file -e "$linked:lfs" 2>/dev/null || return 0
  printf -v lfs 'bash %q' "$root/.git/triyoke-lfs"
  git config "filter.$driver.smudge" "$lfs smudge"
  git config "filter.$driver.clean" "$lfs clean"
  git config "filter.$driver.required" true
  git config alias.lfs "!$lfs"
}

# Checks out each submodule whose folder is empty, at any depth, as `git submodule update --init` does.
fill_submodules() {
  local commit path name store bundle
  while IFS=' ' read -rd '' commit path; do
    if ! is_empty "$path" || ! is_brought "$commit"; then continue; fi
    name=$(name_of "$path")
    store=$(git rev-parse --absolute-git-dir)/modules/${name:-$path}
    bundle=$(mktemp)
    git -C "$root" cat-file blob "$linked:submodules/$commit" >"$bundle"
    mkdir -p "$(dirname "$store")"
    git init -q --template= --separate-git-dir="$store" -- "$path"
    mkdir -p "$store/info"
    grep '/$' "$root/.git/info/exclude" >"$store/info/exclude"
    echo "$commit" >>"$store/shallow"
    git --literal-pathspecs submodule -q init -- "$path" 2>/dev/null || true
    (
      cd -- "./$path" || exit
      git -c gc.auto=0 -c maintenance.auto=false fetch -q --no-tags --no-recurse-submodules "$bundle" refs/heads/triyoke
      use_large_files
      git checkout -q --force --detach "$commit"
      fill_submodules
    )
    rm "$bundle"
  done < <(submodules)
}

# Empties the folder of each submodule that commit $1 has not, or has at another commit. Its files would be in the way of a
# merge, or would undo it.
empty_submodules_not_in() {
  local commit path
  while IFS=' ' read -rd '' commit path; do
    [[ $(git --literal-pathspecs ls-tree "$1" -- "$path") == "160000 commit $commit"* ]] || find "./$path" -mindepth 1 -delete
  done < <(submodules)
}

# Prints the path of each submodule that holds what a commit of the workspace would lose, each ended by a zero byte.
changed_submodules() {
  local path
  [ -e .git/index ] || return 0
  while IFS=' ' read -rd '' _ path; do
    # A folder with a whole repository in it is a scaffolding tool's, which any commit takes in.
    if [ ! -d "$path" ] || is_empty "$path" || [ -d "$path/.git" ]; then continue; fi
    if [ ! -f "$path/.git" ] || ! is_brought "$(git -C "$path" rev-parse HEAD 2>/dev/null)" ||
      [ "$(git -C "$path" status --porcelain --untracked-files=normal --ignore-submodules=none 2>&1)" ]; then
      printf '%s\0' "$path"
    fi
  done < <(submodules)
}

# Turns the submodule at $1, with those inside it, into ordinary files, and notes that in .git/triyoke-absorbed.
absorb() {
  local name file tracked
  name=$(name_of "$1")
  tracked=$(mktemp)
  if [ -f "$1/.git" ]; then git -C "$1" ls-files -z --recurse-submodules >"$tracked" 2>/dev/null || true; fi
  find "./$1" -name .git -prune -exec rm -rf {} +
  rm -f .git/index.lock
  git update-index --force-remove -- "$1"
  # Ignore rules do not hold for files that were tracked.
  while IFS= read -rd '' file; do
    if [ -f "$1/$file" ] || [ -L "$1/$file" ]; then printf '%s\0' "$1/$file"; fi
  done <"$tracked" | git update-index -z --add --stdin
  rm "$tracked"
  if [ "$name" ]; then
    git config --file .gitmodules --remove-section "submodule.$name"
    [ -s .gitmodules ] || rm .gitmodules
    git update-index --add --remove .gitmodules
  fi
  if [ ! -e .git/MERGE_HEAD ]; then
    git -c core.hooksPath=/dev/null -c commit.gpgSign=false commit -q --allow-empty \
      -m "Turn the submodule $1 into ordinary files"
  fi
  echo "$1" >>.git/triyoke-absorbed
}

# Absorbs the changed submodules that the agent has named, and prints the others with their changes.
absorb_named_submodules() {
  local path
  while IFS= read -rd '' path; do
    if git config --get-all triyoke.absorb | grep -qxF -- "$path"; then
      absorb "$path" >/dev/null
    else
      echo "$path"
      if [ -f "$path/.git" ]; then git -C "$path" status --short 2>&1 | head -n 20 | sed 's/^/  /'; fi
    fi
  done < <(changed_submodules)
}

# Absorbs all changed submodules, and prints every one that has been absorbed since the last call.
absorb_changed_submodules() {
  local path
  while IFS= read -rd '' path; do absorb "$path" >/dev/null; done < <(changed_submodules)
  [ ! -e .git/triyoke-absorbed ] || { cat .git/triyoke-absorbed && rm .git/triyoke-absorbed; }
}
