# shellcheck shell=bash
# Prints the instructions for agents that apply in $workdir and below it. The root's own stand first, with no heading.
: "${workdir?}"
# For the texts below the workdir. Past it, they are only named.
room=16384
most_below=50

# Names the file of instructions in the folder $1, which is empty or ends with a slash.
file_in() {
  local name
  for name in AGENTS.md CLAUDE.md; do [ -f "./$1$name" ] && echo "$1$name" && return; done
}

heading() {
  printf '\n\n## %s\n\nFor files in %s, this outranks the instructions of the folders above.' "$1" "${1%/*}/"
}

show() { printf '\n\n' && cat "./$1"; }

file=$(file_in '') && cat "$file"

folder=
if [ "$workdir" != . ]; then
  IFS=/ read -ra parts <<<"$workdir"
  for part in "${parts[@]}"; do
    folder+=$part/
    file=$(file_in "$folder") && heading "$file" && show "$file"
  done
fi

git -C "./$folder" ls-files -z -- ':(glob)*/**/AGENTS.md' ':(glob)*/**/CLAUDE.md' 2>/dev/null |
  sed -z 's|[^/]*$||' | LC_ALL=C sort -zu | head -zn "$most_below" |
  while IFS= read -rd '' below; do
    file=$(file_in "$folder$below") || continue
    heading "$file"
    size=$(wc -c <"./$file")
    if ((size <= room)); then
      ((room -= size))
      show "$file"
    else
      printf ' Read it before you work there.'
    fi
  done
