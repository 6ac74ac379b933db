# shellcheck shell=bash
# The set-up of the app in section `setup`. It tells $COUNTER when it has to install.
set -e
[ -d .venv ] || curl --silent --fail --noproxy '' "$COUNTER"
python -m venv .venv
.venv/bin/pip install --quiet --requirement requirements.txt
if [ -e .venv/bin/wagtail ]; then
  [ -d mysite ] || .venv/bin/wagtail start mysite
  .venv/bin/python mysite/manage.py migrate --verbosity 0
fi
