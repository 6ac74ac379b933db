# shellcheck shell=bash
# Prints what pip wrote about its failure only to the log $log, and removes that.
# On the console, an index that fails looks like one without the package. With a log, a build's output is missing too.
: "${log?}"
[ -f "$log" ] || exit 0
if grep -q 'No matching distribution found' "$log"; then
  grep -o 'Could not fetch URL .*' "$log" | tail -n 5
fi
sed 's/^[-0-9]*T[0-9:,]* //' "$log" | sed -n '/^ *Running command /h; /^ *Running command /!H; /ERROR: .* exited with [0-9]/{x;p}' |
  tail -n 40
rm "$log"
