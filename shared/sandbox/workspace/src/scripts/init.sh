# shellcheck shell=bash
# Makes the workspace a repository if it is not one, and fetches the bundles in $bundles.
mkdir -p .git/{info,objects,refs}
# What `git init` would write, and file names as they are. Loading git into a new sandbox would hold up the first model call.
[ -e .git/HEAD ] || echo 'ref: refs/heads/main' >.git/HEAD
[ -e .git/config ] || printf '%s\n' '[core]' $'\trepositoryformatversion = 0' $'\tbare = false' $'\tquotePath = false' >.git/config
# Installed dependencies and local secrets stay out of commits, unless the repository tracks them or asks for them.
printf '%s\n' node_modules/ .venv/ .pnpm-store/ __pycache__/ .pytest_cache/ /.triyoke/ \
  '**/venv/'{pyvenv.cfg,bin/,lib64,'lib/python*/'} \
  .env '.env.*' '*.env' '!.env*.'{example,sample,template,dist} '!*'{example,sample,template}.env .envrc .dev.vars \
  .netrc .pgpass .pypirc .git-credentials id_{rsa,ecdsa,ed25519} '*.p12' '*.pfx' \
  '**/.aws/credentials' '**/.streamlit/secrets.toml' >.git/info/exclude
for bundle in ${bundles-}; do
  # The header names the commits at which a shallow clone's history ends.
  while read -r id ref && [ "$id" ]; do [[ $ref != refs/shallow/* ]] || echo "$id" >>.git/shallow; done <"$bundle"
  git -c gc.auto=0 -c maintenance.auto=false fetch -q --no-tags --no-recurse-submodules "$bundle" refs/heads/triyoke '+refs/triyoke/*:refs/triyoke/*'
  rm "$bundle"
done
