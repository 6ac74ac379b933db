# shellcheck shell=bash
# Packs the downloads that are not in $known into $archive, and cuts that off beyond $room bytes.
# It prints a digest of their names, or nothing if there are none.
: "${known?}" "${archive?}" "${room?}"
set -e
touch "$known"
list >"$known.now"
LC_ALL=C comm -13 "$known" "$known.now" >"$known.new"
mv "$known.now" "$known"
[ -s "$known.new" ] || exit 0
tar -cf - -T "$known.new" | head -c $((room + 1)) >"$archive"
[ "${PIPESTATUS[0]}" -le 1 ] || { rm "$archive"; exit 1; }
git hash-object --stdin <"$known.new"
