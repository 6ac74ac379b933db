#!/bin/sh
# Runs as root inside the image, once the packages and /opt/node are in place.
set -eu

useradd --uid 1000 --user-group --no-create-home --home-dir /home/sandbox --shell /bin/bash sandbox

for program in corepack node npm npx uv uvx; do
    ln -s "/opt/node/bin/$program" /usr/local/bin/
done
# The user cannot write there, so an app's own `corepack enable` must find its work done.
/usr/local/bin/node /usr/local/bin/corepack enable --install-directory /usr/local/bin
ln -s /usr/lib/postgresql/*/bin/* /usr/local/bin/
ln -s /usr/bin/valkey-server /usr/local/bin/redis-server
ln -s /usr/bin/valkey-cli /usr/local/bin/redis-cli

# `pip install` and `npm install -g` go to the user's home, the only place where they can.
rm -f /usr/lib/python3*/EXTERNALLY-MANAGED
printf '%s\n' prefix=/home/sandbox/.local update-notifier=false fund=false audit=false \
    >/opt/node/lib/node_modules/npm/npmrc
printf '%s\n' '[global]' 'disable-pip-version-check = true' >/etc/pip.conf

# Callers may pass null where the C library's headers say that they do not.
gcc -O2 -Wall -Wextra -Werror -Wno-nonnull-compare -fno-delete-null-pointer-checks -shared -fPIC \
    -o /usr/local/lib/triyoke-clock.so /clock.c
rm /clock.c

# Every program loads the locale: from one file, in place of twelve.
localedef --add-to-archive /usr/lib/locale/C.utf8 >/dev/null

# Pages that ask for the system's font should look as they would on a desktop.
cat >/etc/fonts/local.conf <<'END'
<fontconfig>
  <alias><family>system-ui</family><prefer><family>Inter</family></prefer></alias>
  <alias><family>sans-serif</family><prefer><family>Liberation Sans</family></prefer></alias>
</fontconfig>
END
fc-cache --system-only

# All that the user can write to then lies where the disk limit is watched.
for folder in /var/tmp /run/lock /run/postgresql; do
    rm -rf "$folder"
    ln -s /tmp "$folder"
done

rm -f /etc/ssl/private/ssl-cert-snakeoil.key /etc/ssl/certs/ssl-cert-snakeoil.pem
find / -xdev -type f -perm /6000 -exec chmod ug-s {} +
