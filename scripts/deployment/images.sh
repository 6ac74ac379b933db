#!/usr/bin/env bash
# Makes the images of the deployment checks with no registry. Needs common.sh, and a scratch folder in $work.
#
# They stand in for the real ones: the last stage of deploy/Dockerfile over this tree's debug programs, and Debian's
# Redis and RabbitMQ laid out as their official images are. CARGO names the command to build with.

: "${work:?}"
programs=${CARGO_TARGET_DIR:-target}/debug

# debian_image NAME PACKAGES SET-UP
debian_image() {
  docker image inspect "$1" >/dev/null 2>&1 && return
  say "making $1"
  mmdebstrap --quiet --variant=apt --format=tar --include="$2" --dpkgopt="$(cat deploy/sandbox/dpkg.cfg)" \
    --customize-hook="chroot \"\$1\" sh -c '$3'" bookworm "$work/root.tar"
  docker import --change 'ENV PATH=/usr/lib/rabbitmq/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
    "$work/root.tar" "$1" >/dev/null
  rm "$work/root.tar"
}

# build_image NAME CONTEXT, with the Dockerfile on standard input
build_image() {
  mkdir -p "$2"
  cat >"$2/Dockerfile"
  docker build --quiet --network none --tag "$1" "$2" >"$work/build.log" 2>&1 || fail "cannot build $1: $(<"$work/build.log")"
}

make_service_images() {
  debian_image triyoke-check/services redis-server,rabbitmq-server \
    'mkdir -p /data /etc/rabbitmq/conf.d; rm -f /etc/rabbitmq/*.conf; chmod -R a+rX /etc/rabbitmq; chown -R 999:999 /data /var/lib/rabbitmq'
  docker tag triyoke-check/services triyoke-check/redis
  build_image triyoke-check/rabbitmq "$work/rabbitmq" <<'END'
FROM triyoke-check/services
ENV HOME=/var/lib/rabbitmq RABBITMQ_LOGS=- RABBITMQ_LOG_BASE=/tmp LANG=C.UTF-8
CMD ["rabbitmq-server"]
END
}

make_triyoke_images() {
  local context=$work/triyoke program
  say "building the programs"
  "${CARGO:-cargo}" build --quiet --package=triyoke --package={planner,generator,evaluator}-worker \
    --package=triyoke-replay --bins --example=scripted-model
  mkdir -p "$context/bin"
  for program in triyoke {planner,generator,evaluator}-worker examples/scripted-model; do
    strip -o "$context/bin/${program##*/}" "$programs/$program"
  done
  say "making the images"
  docker tag "$(TRIYOKE_HOME=$work/home "$programs/triyoke" image build)" triyoke-check/sandbox
  debian_image triyoke-check/base ca-certificates,git,tini true
  {
    echo 'FROM triyoke-check/sandbox AS sandbox'
    echo 'FROM scratch AS build'
    echo 'COPY --from=sandbox /opt/triyoke/sandbox-daemon /programs/'
    echo 'COPY bin /programs/bin'
    echo 'FROM triyoke-check/base AS base'
    sed -n '/^FROM base$/,$p' deploy/Dockerfile
  } | build_image triyoke-check/triyoke "$context"
}

# Docker in a container. It cannot pull, so it comes with one image, and says that it is ready once it has loaded that.
make_sidecar_image() {
  debian_image triyoke-check/docker docker.io true
  mkdir -p "$work/dind"
  docker save --output "$work/dind/image.tar" triyoke-check/base:latest
  cat >"$work/dind/docker" <<'END'
#!/bin/sh
[ -e /loaded ] || { flock -n /loading /usr/bin/docker "$1" load --input /image.tar && touch /loaded; }
END
  chmod +x "$work/dind/docker"
  build_image triyoke-check/dind "$work/dind" <<'END'
FROM triyoke-check/docker
COPY image.tar /
COPY docker /usr/local/bin/
END
}
