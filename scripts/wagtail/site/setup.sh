#!/bin/sh
# Runs in the sandbox, from the project's folder.
set -eu
uv venv --quiet ~/venv
uv pip install --quiet --python ~/venv --requirement requirements.txt
sh ~/site/manage.sh makemigrations articles
sh ~/site/manage.sh migrate --verbosity 0
sh ~/site/manage.sh shell --command 'import users'
git diff --exit-code HEAD
