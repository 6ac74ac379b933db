#!/usr/bin/env bash
# What check-chart, check-compose and check-cluster share. They source it from the repository's root.

# shellcheck source=scripts/tools.sh
. scripts/tools.sh

set -o errtrace
trap '((BASH_SUBSHELL > 0)) || echo "FAILED: ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR

say() { printf '[%3d s] %s\n' "$SECONDS" "$*"; }

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# expect WHAT ACTUAL EXPECTED
expect() { [[ $2 == "$3" ]] || fail "$1: expected [$3], got [$2]"; }

# await WHAT COMMAND...
await() {
  local deadline=$((SECONDS + 600))
  until "${@:2}" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "gave up waiting until $1"
    sleep 2
  done
}

# use_tools FOLDER PACKAGE...
use_tools() {
  from_conda "$@"
  PATH=$cache/$1/bin:$PATH
}

use_chart_tools() { use_tools chart kubernetes-helm actionlint go-yq; }

# The rest talk to the server that TRIYOKE_URL and TRIYOKE_TOKEN name.
api() { curl -sS --noproxy '*' --max-time 30 --fail-with-body -H "Authorization: Bearer $TRIYOKE_TOKEN" "$TRIYOKE_URL$1" "${@:2}"; }

submit() { api /v1/runs --data '{"prompt": "A page that counts presses"}' | jq -er .id; }

# run_is RUN FILTER
run_is() { api "/v1/runs/$1" | jq -e "$2"; }

# preview_link RUN: as for a person who reaches the server at localhost.
preview_link() { api "/v1/runs/$1/preview" --request POST --header 'Host: localhost:8080' | jq -er .url; }

# preview_shows LINK ADDRESS:PORT WORDS: follows the link as a browser does, through the server at that address.
preview_shows() {
  local page
  page=$(curl -sS --noproxy '*' --max-time 30 --location --cookie '' --header 'Accept: text/html' --connect-to "::$2" "$1")
  [[ $page == *"$3"* ]]
}

await_passed() {
  local run
  for run in "$@"; do
    await "$run has ended" run_is "$run" '.status | IN("queued", "running") | not'
    run_is "$run" '.status == "passed" and .rounds == 1' >/dev/null || fail "not passed in one round: $(api "/v1/runs/$run")"
  done
}
