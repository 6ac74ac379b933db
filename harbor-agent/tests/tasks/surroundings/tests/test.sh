#!/usr/bin/env bash
# The agent must be the task's user in the task's folder, with no key and no proxy of Triyoke's.
solved() {
  [[ $(stat -c %U /tmp/seen.txt) == nobody ]] && grep -q ^PATH= /tmp/seen.txt &&
    ! grep -qE "sk-marker|^PORT=|_PROXY=http://127" /tmp/seen.txt
}
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
