#!/usr/bin/env bash
# The server logs each request, so it answers twice only if something still reads its output.
answers() { curl --noproxy "*" -sf -o /dev/null localhost:8123/add.sh; }
solved() { answers && answers; }
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
