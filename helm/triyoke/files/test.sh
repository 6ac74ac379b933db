#!/bin/bash
# `helm test`. Takes the server's Service as HOST/PORT.
set -o pipefail

if ! generator-worker --check 2>&1 | tee /tmp/report; then
    grep -q 'does not enforce' /tmp/report && cat <<'END'

On this cluster as it is, any one of these sets of values would work.

# A Docker engine elsewhere. The Secret holds its ca.pem, cert.pem and key.pem.
sandbox: {backend: docker, docker: {host: "tcp://docker.example:2376", tlsSecret: docker-tls}}

# A Docker engine in each worker's pod. The namespace must allow privileged pods.
sandbox: {backend: docker, docker: {sidecar: {enabled: true}}}

# For a throwaway cluster only: model-written code can then reach all that a pod can.
sandbox: {kubernetes: {allowOpenNetwork: true}}
END
    exit 1
fi

# A Service takes connections only while one of its pods is ready.
if ! timeout 10 bash -c "</dev/tcp/$1"; then
    echo "The server does not answer at $1."
    exit 1
fi
echo "The server is ready."
