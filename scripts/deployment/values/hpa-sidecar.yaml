# A plain HPA, an Ingress without TLS, and a Docker engine in each worker's pod.
autoscaler: {kind: hpa}
evaluator: {slots: 4, autoscaling: {enabled: true}}
ingress: {enabled: true, host: triyoke.example}
sandbox: {backend: docker, docker: {sidecar: {enabled: true}}}
