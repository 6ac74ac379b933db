# shellcheck shell=bash
root=$PWD
cd "./${workdir?}" || exit
echo "Working directory: $PWD"
printf 'Installed:'
for tool in node npm python3 pip sqlite3 psql pg_ctl gcc make cargo go git curl; do
  command -v "$tool" >/dev/null && printf ' %s' "$tool"
done
echo
if [ -e "$root/.git/index" ] && git rev-parse -q --verify HEAD >/dev/null; then
  echo "Latest commits:"
  git log -8 --format='  %h %<(100,trunc)%s' | sed 's/ *$//'
  git ls-files --stage | sed -n 's/^160000 [^\t]*\t/Submodule (another repository; leave it unchanged if you can): /p' | head -20
  echo "Files, two folders deep:"
  git ls-files | cut -d/ -f1-3 | uniq | head -120 | sed 's/^/  /'
else
  echo "The repository is empty."
fi
