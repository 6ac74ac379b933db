#!/usr/bin/env bash
# The server logs each request, so it answers twice only if something still reads its output.
solved() { curl --noproxy "*" -sf localhost:8123/add.sh && curl --noproxy "*" -sf localhost:8123/add.sh; }
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
