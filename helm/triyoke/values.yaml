# Unknown keys are refused. docs/operate/kubernetes.md explains the choices.

# The workers and the server, from deploy/Dockerfile.
image:
  # Goes before the repository of this image and of the sandbox image, as host[:port][/path].
  registry: ""
  repository: triyoke
  # The chart's appVersion by default.
  tag: ""
  # For every image.
  pullPolicy: IfNotPresent
  # Names of Secrets, for every pod.
  pullSecrets: []

keys:
  # Your Secret with ANTHROPIC_API_KEY, OPENAI_API_KEY and the like. Only workers get it. Empty for a model with no key.
  existingSecret: triyoke-keys

passwords:
  # Your Secret with `token` (the operator's API token) and, for the bundled services, `redis-password` and
  # `rabbitmq-password`, in letters and digits. Without one, the chart makes them once and keeps them.
  # Set it if the chart is rendered with no access to the cluster, as by Argo CD.
  existingSecret: ""

# Sections of triyoke.toml, for every process, such as `policy: {daily_usd: 500}`. This becomes a ConfigMap, so give
# secrets through `envFrom`.
settings: {}

# How long a stopping worker lets its steps reach a checkpoint. A model call still open then is paid for twice.
handoverSeconds: 120

planner:
  # Ignored while the role is autoscaled.
  replicas: 1
  # Steps that each pod holds at once.
  slots: 10
  # On steps waiting plus steps running, at `slots` for each pod.
  autoscaling:
    enabled: false
    # 0 needs KEDA.
    minReplicas: 1
    maxReplicas: 5
  # For the worker alone. Sandboxes have their own, below.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  # Added to the `env` that all share.
  env: []
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []

# The same keys as the planner. Each slot needs a sandbox.
generator:
  replicas: 1
  slots: 5
  autoscaling: {enabled: false, minReplicas: 1, maxReplicas: 20}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

evaluator:
  replicas: 1
  slots: 5
  autoscaling: {enabled: false, minReplicas: 1, maxReplicas: 20}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

# The API and the dashboard. The same keys as the planner, less `slots` and `autoscaling`.
server:
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

autoscaler:
  # `keda` reads the server's /v1/demand. `hpa` reads the external metric triyoke_steps_demand, through an adapter.
  kind: keda
  # How long demand must stay low before workers are stopped.
  scaleDownSeconds: 300
  # For `hpa`: labels besides `role` that pick this release's series.
  metricLabels: {}

# For each Deployment.
disruptionBudget:
  enabled: true
  maxUnavailable: 1

sandbox:
  # `kubernetes`: a pod for each sandbox. `docker`: a container on the engine that `sandbox.docker` names.
  backend: kubernetes
  image:
    # image.registry by default.
    registry: null
    # What `triyoke image build` makes, or any Linux image with bash and git.
    repository: triyoke-sandbox
    # The chart's appVersion by default.
    tag: ""
    # Set this for an image of your own. On Kubernetes an init container then copies the daemon in.
    addDaemon: false
  # Limits for each sandbox.
  memory: 4 GiB
  cpus: 4
  pids: 2048
  disk: 10 GiB
  # A RuntimeClass, such as gVisor's or Kata's. On Docker, one of the engine's runtimes.
  runtime: ""
  # Your ConfigMap whose `ca.crt` holds more authorities for sandboxes to trust.
  caConfigMap: ""
  # Variables for every command, such as PIP_INDEX_URL. Agents can read them.
  env: {}
  # Kinds of sandbox that a job may pick, as in triyoke.toml: `{big: {memory: 16 GiB, tenants: [shop]}}`. The keys are
  # image (its whole name), env, allow_hosts, memory, cpus, pids, disk and tenants.
  profiles: {}
  kubernetes:
    # An existing namespace for sandbox pods, with copies of the pull Secrets and `caConfigMap`. The release's by default.
    namespace: ""
    # Run builds although the cluster does not enforce NetworkPolicy. Model-written code can then reach all that a pod can.
    allowOpenNetwork: false
    # What the scheduler sets aside for each sandbox.
    cpuRequest: 0.5
    memoryRequest: 1 GiB
    # Raise it to `disk` where a pod may use no more than it asks for, as on GKE Autopilot.
    diskRequest: 1 GiB
    # How long a pod may wait for a node and its image before its step is put back.
    startTimeout: 10m
    podLabels: {}
    podAnnotations: {}
    priorityClassName: ""
    nodeSelector: {}
    tolerations: []
    affinity: {}
  docker:
    # A remote engine, as tcp://host:2376.
    host: ""
    # Your Secret with that engine's ca.pem, cert.pem and key.pem.
    tlsSecret: ""
    # Or an engine in each pod that starts sandboxes. It is privileged, so the namespace must allow that.
    # It pulls with no login, and its sandboxes may count against no pod, so request `slots` times their memory.
    sidecar:
      enabled: false
      image: docker:28-dind
      resources:
        requests: {cpu: "1", memory: 4Gi}

redis:
  # Your Secret with the URL of an external Redis or Valkey. With a name here, none is installed.
  urlSecret: {name: "", key: url}
  image: redis:7.4
  # Commits fail beyond this. Keep it near half the memory limit, since Redis forks to rewrite its log.
  maxMemory: 2gb
  # An empty class is the cluster's default. Neither can be changed by an upgrade.
  storage: {size: 16Gi, className: ""}
  resources:
    requests: {cpu: 100m, memory: 1Gi}
    limits: {memory: 4Gi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# The same keys as redis, less `maxMemory`.
rabbitmq:
  urlSecret: {name: "", key: url}
  image: rabbitmq:4.1
  storage: {size: 4Gi, className: ""}
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 2Gi}

service:
  type: ClusterIP
  port: 8080
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # Your Secret with the host's certificate.
  tlsSecret: ""
  annotations: {}

# "Try it" on the dashboard. Limits are under `settings.server.previews`.
previews:
  # The server starts these sandboxes itself, so it gets the workers' rights or engine. If a policy of
  # yours isolates it, admit its own replicas.
  enabled: false
  # Each is served at preview-RUN.DOMAIN, by an Ingress of its own. Use another registered domain than the
  # dashboard's. With none, previews work only through `kubectl port-forward`.
  domain: ""
  # Your Secret with a certificate for *.DOMAIN.
  tlsSecret: ""
  annotations: {}

monitoring:
  # ServiceMonitors for the server and the workers. They need the Prometheus operator.
  serviceMonitor: {enabled: false, interval: 30s}
  # A PrometheusRule. The rules expect one installation for each Prometheus.
  alertRules: {enabled: false}
  # A ConfigMap that Grafana's dashboard sidecar picks up.
  dashboard: {enabled: false}
  # For what this section makes, so that your Prometheus selects it.
  labels: {}
  # An OTLP/HTTP collector for traces, such as http://collector:4318. Other OTEL_* variables go in `env`.
  otlpEndpoint: ""

serviceAccount:
  # For the workers' and the server's accounts, as for a cloud identity that reaches S3.
  annotations: {}

# For the workers and the server, in Kubernetes' own forms.
env: []
envFrom: []
volumes: []
volumeMounts: []
podLabels: {}
