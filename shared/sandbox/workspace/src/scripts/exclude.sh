# shellcheck shell=bash
# Adds to git's local excludes the secrets and installed dependencies that only their contents give away.

# Prints the pattern that matches the path $1 and nothing else. A line break in a name can only be a wildcard.
literal() {
  local pattern=$1 special
  for special in "\\" '*' '?' '[' ' '; do pattern=${pattern//"$special"/"\\$special"}; done
  printf '/%s' "${pattern//$'\n'/?}"
}

# Prints a pattern for each of the names after $1, which is a folder with its final slash, or empty for the root.
below() {
  local folder name
  folder=$(literal "$1")
  for name in "${@:2}"; do printf '%s%s\n' "$folder" "$name"; done
}

# An environment may share its folder with source code, so only what its tools made is named.
virtual_environment() {
  below "$1" pyvenv.cfg CACHEDIR.TAG .lock lib64 'lib/python[0-9]*/' 'include/python[0-9]*/' include/site/ \
    bin/python 'bin/python[0-9]*' bin/activate 'bin/activate[._]*' bin/Activate.ps1 bin/deactivate.bat bin/pydoc.bat
  sed -n 's|^\.\./\.\./\.\./\([^,]*\),.*|\1|p' "./$1"lib/python*/site-packages/*.dist-info/RECORD 2>/dev/null |
    while IFS= read -r installed; do literal "$1$installed" && echo; done
  # Some tools hide the whole folder from git, and the source code with it.
  if [ "$(grep -sv '^#' "./$1.gitignore")" = '*' ] && [ -z "$(git --literal-pathspecs ls-files -- "$1.gitignore")" ]; then
    rm "./$1.gitignore"
  fi
}

installed_dependencies() {
  local marker folder
  git ls-files -z --others -x node_modules/ -x .venv/ -x site-packages/ -x .pytest_cache/ -- \
    ':(glob)**/pyvenv.cfg' ':(glob)**/conda-meta/history' ':(glob)*/**/CACHEDIR.TAG' |
    while IFS= read -rd '' marker; do
      case $marker in
        *pyvenv.cfg) virtual_environment "${marker%pyvenv.cfg}" ;;
        *history)
          below "${marker%conda-meta/history}" {conda-meta,bin,sbin,lib,libexec,include,share,etc,man,ssl}/ \
            compiler_compat/ '*-conda*-linux-gnu/'
          ;;
        *)
          folder=${marker%CACHEDIR.TAG}
          [ -e "${folder}pyvenv.cfg" ] || below "$folder" CACHEDIR.TAG '.*' '*/'
          ;;
      esac
    done
}

# Prints a pattern for each new file that matches the expression $1, among the paths after it.
files_holding() {
  git ls-files -z --others --exclude-standard -- "${@:2}" | xargs -0r grep -slZE -D skip -e "$1" -- |
    while IFS= read -rd '' secret; do literal "$secret" && echo; done
}

# An index of its own lists what the harness's set-up made. Each file is ignored until the agent changes it.
set_up_index=$PWD/.git/triyoke-set-up
untouched_since_setup() (
  [ -e "$set_up_index" ] || exit 0
  export GIT_INDEX_FILE=$set_up_index
  git ls-files -z --modified | git update-index -z --force-remove --stdin
  git ls-files -z | while IFS= read -rd '' made; do literal "$made" && echo; done >"$set_up_index.excludes"
)

untouched_since_setup
installed_dependencies >>.git/info/exclude
{
  files_holding '-----BEGIN [A-Z ]*PRIVATE KEY-----' '*.pem' '*.key' '*.p8'
  files_holding '"private_key": *"-----BEGIN' '*.json'
  files_holding '(_authToken|_auth|_password) *= *"?[^$" ]' '*.npmrc'
} >>.git/info/exclude
