# shellcheck shell=bash
# Makes the workspace a repository if it is not one, and fetches the bundles in $bundles.
[ -d .git ] || git init -q --template= --initial-branch=main
mkdir -p .git/info
printf '%s\n' node_modules/ .venv/ __pycache__/ .pytest_cache/ /.triyoke/ >.git/info/exclude
for bundle in ${bundles-}; do
  # The header names the commits at which a shallow clone's history ends.
  while read -r id ref && [ "$id" ]; do [[ $ref != refs/shallow/* ]] || echo "$id" >>.git/shallow; done <"$bundle"
  git -c gc.auto=0 -c maintenance.auto=false fetch -q --no-tags "$bundle" refs/heads/triyoke
  rm "$bundle"
done
