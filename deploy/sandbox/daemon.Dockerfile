# Builds the static daemon for the engine's architecture, where no such binary came with Triyoke.
# The context is the workspace, or the part of it that the daemon needs.
ARG REGISTRY_PREFIX=
FROM ${REGISTRY_PREFIX}rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN target="$(rustc --print host-tuple)" \
 && RUSTFLAGS='-C target-feature=+crt-static' cargo build --release --target "$target" -p sandbox-daemon \
 && cp "target/$target/release/sandbox-daemon" /

FROM scratch
COPY --from=build /sandbox-daemon /
ENTRYPOINT ["/sandbox-daemon"]
