# shellcheck shell=bash
# Commits what is uncommitted, makes sure that the result descends from each of $parents, and bundles what is new.
# The last line of output is the commit's id.
: "${parents?}" "${message?}" "${packed?}"

# A git command that was killed leaves its lock behind.
rm -f .git/index.lock

# A repository that a scaffolding tool left in a subfolder would hide that folder's files.
{ git ls-files -z --others --exclude-standard --directory; git ls-files -z --stage | sed -zn 's/^160000 [^\t]*\t//p'; } |
  while IFS= read -rd '' path; do
    [ -d "$path" ] || continue
    find "$path" -name node_modules -prune -o -name .git -type d -prune -print0 | while IFS= read -rd '' nested; do
      rm -rf "$nested"
      git rm -q --cached --force --ignore-unmatch -- "${nested%/.git}"
    done
  done

git add -A
if ! git rev-parse -q --verify HEAD >/dev/null || [ -e .git/MERGE_HEAD ] || ! git diff --cached --quiet; then
  git -c core.hooksPath=/dev/null -c commit.gpgSign=false commit -q --allow-empty -m "$message"
fi
head=$(git rev-parse HEAD)

# Rewritten history is replaced by one commit with the same files, so the result always sits on what came before.
grafts=() known=() rewritten=
for parent in $parents; do
  grafts+=(-p "$parent") known+=("^$parent")
  git merge-base --is-ancestor "$parent" "$head" || rewritten=yes
done
[ -z "$rewritten" ] || head=$(git commit-tree "$head^{tree}" "${grafts[@]}" -m "$message")

if [[ " $parents " != *" $head "* ]]; then
  git update-ref refs/heads/triyoke "$head"
  git bundle create -q "$packed" refs/heads/triyoke "${known[@]}"
  git update-ref -d refs/heads/triyoke
fi
echo "$head"
