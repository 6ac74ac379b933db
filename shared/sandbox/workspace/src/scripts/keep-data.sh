# shellcheck shell=bash disable=SC2154 # The caller sets $commit, $stamp and $kept.
# Packs the files that the app has written since $stamp and that checking out $commit would overwrite.
{
    git ls-files -z --modified
    git diff -z --name-only --no-renames --diff-filter=A HEAD "$commit"
} | while IFS= read -rd '' file; do
    if [[ -f $file && $file -nt $stamp ]]; then printf '%s\0' "$file"; fi
done | tar --null --files-from - --create --file "$kept"
