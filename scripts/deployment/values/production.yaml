# External services, KEDA, and sandboxes in a namespace and on nodes of their own.
image: {registry: registry.example/team, pullSecrets: [registry]}
passwords: {existingSecret: own-passwords}
settings:
  policy: {daily_usd: 500, max_tokens: 20000000}
  worker: {collect_every: 1m}
redis: {urlSecret: {name: own-redis}}
rabbitmq: {urlSecret: {name: own-rabbitmq, key: amqp}}
generator:
  autoscaling: {enabled: true, minReplicas: 0}
  nodeSelector: {pool: generators}
  env: [{name: RUST_LOG, value: debug}]
evaluator:
  slots: 3
  autoscaling: {enabled: true, maxReplicas: 50}
server: {replicas: 2}
sandbox:
  image: {registry: "", repository: own.example/sandbox, tag: "7", addDaemon: true}
  runtime: gvisor
  profiles:
    old: {image: own.example/old:1, tenants: [shop]}
    big: {memory: 16 GiB}
  caConfigMap: company-ca
  kubernetes:
    namespace: sandboxes
    podLabels: {app.kubernetes.io/component: other, team: web}
    tolerations: [{key: sandboxes, operator: Exists}]
ingress: {enabled: true, host: triyoke.example, tlsSecret: triyoke-tls, className: public}
previews: {enabled: true, domain: apps.example, tlsSecret: apps-tls}
monitoring:
  serviceMonitor: {enabled: true}
  alertRules: {enabled: true}
  dashboard: {enabled: true}
  labels: {release: prometheus}
  otlpEndpoint: http://collector:4318
envFrom: [{secretRef: {name: github}}]
volumes: [{name: prompts, configMap: {name: prompts}}]
volumeMounts: [{name: prompts, mountPath: /prompts}]
