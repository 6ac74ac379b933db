#!/bin/bash
# Prints the absolute form of each path on standard input, or only the first that is not a readable file.
found=()
while IFS= read -r path; do
  [[ -f $path && -r $path ]] || { echo "no such file: $path"; exit 1; }
  found+=("$(realpath --no-symlinks -- "$path")")
done
printf '%s\n' "${found[@]}"
