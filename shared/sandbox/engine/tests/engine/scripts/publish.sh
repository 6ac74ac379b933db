# shellcheck shell=bash
# Adds a git repository to the registry in the current folder, and packs all of it as /tmp/site.tar.
git init -q /tmp/source
echo 'from git' >/tmp/source/greeting
git -C /tmp/source add .
git -C /tmp/source -c user.name=test -c user.email=test@localhost commit -qm greeting
git clone -q --bare --no-hardlinks /tmp/source greeting.git
git -C greeting.git update-server-info

tar -cf /tmp/site.tar .
