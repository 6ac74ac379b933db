# shellcheck shell=bash
# Installs what publish.sh made from $REGISTRY, and prints each greeting.
python -m venv --without-pip --system-site-packages .venv
.venv/bin/python -m pip install -q --index-url "$REGISTRY/pip" --retries 0 greeting 2>pip.log || cat pip.log
.venv/bin/python -m greeting

npm install --loglevel error --registry "$REGISTRY/npm" --fetch-retries 0 greeting >/dev/null
node -e 'require("greeting")'

git clone -q "$REGISTRY/greeting.git"
cat greeting/greeting
