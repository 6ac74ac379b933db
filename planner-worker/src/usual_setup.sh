# shellcheck shell=bash
# Installs what a repository's manifests name, only to learn which hosts that takes.
set -e
if grep -qs '"\(dev\)\?[dD]ependencies"' package.json; then
  npm install --ignore-scripts --no-audit --no-fund --fetch-retries=0
fi
if [ -s requirements.txt ]; then
  python3 -m venv /tmp/probe && /tmp/probe/bin/pip install --retries 0 -r requirements.txt
elif grep -qs '^dependencies *= *\[[^]]*\($\|"\)' pyproject.toml; then
  python3 -m venv /tmp/probe && /tmp/probe/bin/pip install --retries 0 .
fi
