{{- range $role := list "planner" "generator" "evaluator" "server" }}
{{- $own := get $.Values $role }}
{{- $isWorker := ne $role "server" }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "triyoke.metadata" (list $ $role) | nindent 2 }}
spec:
  {{- if not ($own.autoscaling).enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {{- include "triyoke.selector" (list $ $role) | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "triyoke.labels" (list $ $role) | fromYaml) $.Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/settings: {{ include (printf "triyoke.settings.%s" (ternary "worker" "server" $isWorker)) $ | sha256sum | quote }}
        {{- with $own.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- /* After the handover, a worker still releases its steps and removes their sandboxes. */}}
      terminationGracePeriodSeconds: {{ ternary (add $.Values.handoverSeconds 30) 30 $isWorker }}
      {{- include "triyoke.podSpec" (dict "root" $ "own" $own "isWorker" $isWorker "name" $role) | nindent 6 }}
          {{- if $isWorker }}
          args: [{{ $role }}-worker, --slots={{ $own.slots }}]
          {{- else }}
          args: [triyoke, serve]
          {{- /* Connections keep coming until every node has heard that the pod is going. */}}
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ ternary 9090 8080 $isWorker }}}
          {{- /* A Docker engine may first have to pull the sandbox image. */}}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 450}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 10}
{{- if $.Values.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "triyoke.metadata" (list $ $role) | nindent 2 }}
spec:
  maxUnavailable: {{ $.Values.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "triyoke.selector" (list $ $role) | nindent 6 }}
{{- end }}
{{- end }}
