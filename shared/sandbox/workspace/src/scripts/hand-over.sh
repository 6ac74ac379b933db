# shellcheck shell=bash disable=SC2154 # The caller sets $commit and $set_up_index.
# Keeps what the harness's set-up did out of an agent's commits. It follows exclude.sh.
if [ "$(git rev-parse HEAD)" != "$commit" ] || ! git diff --quiet --ignore-submodules HEAD; then
  git reset -q --hard "$commit"
  echo reverted
fi
git ls-files -z --others --exclude-standard | sed -z 's|/$||' |
  GIT_INDEX_FILE=$set_up_index git update-index -z --add --info-only --stdin
git config core.excludesFile "$set_up_index.excludes"
untouched_since_setup
