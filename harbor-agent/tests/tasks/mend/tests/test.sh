#!/usr/bin/env bash
solved() { [[ $(bash /app/add.sh 2 3) == 5 && ! -e /app/.git ]]; }
if solved; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
