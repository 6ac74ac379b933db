#!/bin/sh
# Runs, backs up and restores the Redis that the chart and the Compose file bundle. The password is in REDISCLI_AUTH.
#
#   triyoke-redis serve
#   triyoke-redis backup >backup.rdb
#   triyoke-redis restore <backup.rdb
set -eu
cd /data

fail() {
    echo "triyoke-redis: $*" >&2
    exit 1
}

# With its log on, Redis ignores dump.rdb. So the backup becomes the base of a new log, in one rename.
adopt_backup() {
    rm -rf appendonlydir
    mv restored appendonlydir
}

serve() {
    [ ! -d restored ] || adopt_backup
    exec redis-server - <<END
requirepass "${REDISCLI_AUTH:?}"
dir /data
appendonly yes
appendfsync always
save ""
maxmemory ${REDIS_MAX_MEMORY:?}
maxmemory-policy noeviction
END
}

backup() {
    file=$(mktemp backup.XXXXXX)
    trap 'rm -f "$file"' EXIT
    redis-cli --rdb "$file" >&2
    redis-check-rdb "$file" >/dev/null || fail "Redis sent a damaged snapshot"
    cat "$file"
}

require_empty() {
    [ "$(redis-cli dbsize)" = 0 ] || fail "the store is not empty, or not ready; restore into a new one, with only Redis running"
}

restore() {
    require_empty
    folder=$(mktemp -d restoring.XXXXXX)
    trap 'rm -rf "$folder"' EXIT
    cat >"$folder/appendonly.aof.1.base.rdb"
    redis-check-rdb "$folder/appendonly.aof.1.base.rdb" >/dev/null || fail "this is not a whole backup; nothing was changed"
    echo "file appendonly.aof.1.base.rdb seq 1 type b" >"$folder/appendonly.aof.manifest"
    sync "$folder"/*
    # The restart would lose whatever was written before it, so until then Redis waits for a replica that it lacks.
    redis-cli -e config set min-replicas-to-write 1 >/dev/null
    trap 'rm -rf "$folder"; [ -d restored ] || redis-cli config set min-replicas-to-write 0 >/dev/null' EXIT
    require_empty
    rm -rf restored
    mv "$folder" restored
    echo "The backup is in place. Redis refuses writes until you restart it, which loads the backup."
}

case ${1-} in
serve | backup | restore) "$1" ;;
*) fail "give serve, backup or restore" ;;
esac
