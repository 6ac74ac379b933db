# The three workers and the `triyoke` command, which is also the server. From the repository's root:
#
#   docker build --tag triyoke --file deploy/Dockerfile .
ARG REGISTRY_PREFIX=

FROM ${REGISTRY_PREFIX}rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN programs="triyoke planner-worker generator-worker evaluator-worker" \
 && cargo build --locked --release $(printf -- '--bin %s ' $programs) \
 && cd target/release && install -D -t /programs/bin $programs
RUN target="$(rustc --print host-tuple)" \
 && RUSTFLAGS='-C target-feature=+crt-static' cargo build --locked --release --target "$target" -p sandbox-daemon \
 && cp "target/$target/release/sandbox-daemon" /programs/

FROM ${REGISTRY_PREFIX}debian:bookworm-slim AS base
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git tini \
 && rm -rf /var/lib/apt/lists/*

FROM base
RUN useradd --uid 65532 --user-group --no-create-home --home-dir /tmp --shell /usr/sbin/nologin triyoke
# On Kubernetes, an init container copies the daemon from here into an operator's own sandbox image.
COPY --from=build /programs/sandbox-daemon /opt/triyoke/
COPY --from=build /programs/bin/ /usr/local/bin/
USER 65532:65532
ENV HOME=/tmp
WORKDIR /tmp
EXPOSE 8080
ENTRYPOINT ["tini", "--"]
CMD ["triyoke", "serve", "--listen", "0.0.0.0:8080"]
