# shellcheck shell=bash
# Names, one on each line, what only the harness's excludes keep out of git. What nobody would miss is not named.
git --no-optional-locks status -z --porcelain --untracked-files=all --ignored=matching | sed -zn 's|^!! |./|p' |
  git check-ignore -z --verbose --stdin |
  while IFS= read -rd '' source && read -rd '' _ && IFS= read -rd '' pattern && IFS= read -rd '' path; do
    [[ $source != .git/info/exclude || $pattern =~ ^(__pycache__|\.pytest_cache|/\.triyoke)/$ ]] || echo "${path#./}"
  done
