#!/bin/bash
# Standard input is a file name, a NUL, and the content. Saves the file and prints its path.
set -e
IFS= read -r -d '' name
path="$(mktemp -d)/$name"
cat >"$path"
echo "$path"
