# The base of every sandbox. `triyoke image build` builds it and adds the daemon.
# bootstrap.sh makes the same image for an engine that cannot pull.
ARG REGISTRY_PREFIX=
FROM ${REGISTRY_PREFIX}node:24-trixie-slim AS node
FROM ${REGISTRY_PREFIX}astral/uv:0.12 AS uv

FROM ${REGISTRY_PREFIX}debian:trixie-slim
COPY dpkg.cfg /etc/dpkg/dpkg.cfg.d/triyoke
COPY createcluster.conf /etc/postgresql-common/
COPY packages.txt /tmp/
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive xargs -a /tmp/packages.txt apt-get install -y --no-install-recommends \
 && rm -rf /var/lib/apt/lists/* /tmp/packages.txt
COPY --from=node /usr/local /opt/node
COPY --from=uv /uv /uvx /opt/node/bin/
COPY clock.c /
COPY setup.sh /tmp/
RUN sh /tmp/setup.sh && rm /tmp/setup.sh
