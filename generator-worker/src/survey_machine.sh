# shellcheck shell=bash
echo "You are $(id -un) in $PWD, on $(sed -n 's/^PRETTY_NAME=//p' /etc/os-release) with $(nproc) processors."
printf 'Installed:'
for tool in apt-get sudo python3 pip uv node gcc make cargo go java R git curl tmux; do
  command -v "$tool" >/dev/null && printf ' %s' "$tool"
done
printf '\nFiles, two folders deep:\n'
find . -xdev -mindepth 1 -maxdepth 2 -not -path './.git/*' 2>/dev/null | sort | head -100
