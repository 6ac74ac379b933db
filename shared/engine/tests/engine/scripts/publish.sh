# shellcheck shell=bash
# Makes /tmp/site.tar, the files of a registry at $REGISTRY.
cd /tmp || exit
mkdir -p site/pip/greeting site/npm greeting-1.dist-info package source

echo 'print("from pip")' >greeting.py
printf 'Metadata-Version: 2.1\nName: greeting\nVersion: 1\n' >greeting-1.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >greeting-1.dist-info/WHEEL
touch greeting-1.dist-info/RECORD
wheel=greeting-1-py3-none-any.whl
python -m zipfile -c "site/pip/greeting/$wheel" greeting.py greeting-1.dist-info
echo "<!DOCTYPE html><a href='$wheel'>$wheel</a>" >site/pip/greeting/index.html

echo 'console.log("from npm")' >package/index.js
echo '{"name": "greeting", "version": "1.0.0"}' >package/package.json
tar -czf site/npm/greeting.tgz package
jq --arg url "$REGISTRY/npm/greeting.tgz" \
    '{name, "dist-tags": {latest: .version}, versions: {(.version): (.dist.tarball = $url)}}' \
    package/package.json >site/npm/greeting

echo 'from git' >source/greeting
git -C source init -q
git -C source add .
git -C source -c user.name=test -c user.email=test@localhost commit -qm greeting
git clone -q --bare --no-hardlinks source site/greeting.git
git -C site/greeting.git update-server-info

tar -C site -cf site.tar .
