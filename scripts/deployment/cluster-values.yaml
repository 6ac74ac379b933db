# The default install, but for stand-in images, a scripted model, and requests that fit a small node.
image: {repository: triyoke-check/triyoke, tag: latest, pullPolicy: Never}
env:
  - {name: ANTHROPIC_BASE_URL, value: "http://10.77.0.1:8099"}
planner:
  resources: &small {requests: {cpu: 10m, memory: 64Mi}}
generator: {slots: 2, resources: *small}
evaluator: {slots: 1, resources: *small}
server: {resources: *small}
sandbox:
  image: {repository: triyoke-check/sandbox, tag: latest}
  env: {Mixed_Case: kept}
  kubernetes:
    cpuRequest: 0.01
    memoryRequest: 64 MiB
    nodeSelector: {kubernetes.io/os: linux}
    tolerations: [{key: sandboxes, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]
redis: {image: triyoke-check/redis, resources: *small}
rabbitmq: {image: triyoke-check/rabbitmq, resources: *small}
