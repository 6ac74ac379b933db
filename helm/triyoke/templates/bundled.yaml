{{- range $service, $port := dict "redis" 6379 "rabbitmq" 5672 }}
{{- $own := get $.Values $service }}
{{- if not $own.urlSecret.name }}
{{- $name := printf "%s-%s" (include "triyoke.name" $) $service }}
---
apiVersion: v1
kind: Service
metadata: {{- include "triyoke.metadata" (list $ $service) | nindent 2 }}
spec:
  selector: {{- include "triyoke.selector" (list $ $service) | nindent 4 }}
  ports:
    - {name: tcp-{{ $service }}, port: {{ $port }}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "triyoke.metadata" (list $ $service) | nindent 2 }}
spec:
  podSelector: {{- include "triyoke.pods" (list $ $service) | nindent 4 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {{- include "triyoke.pods" (list $ "planner" "generator" "evaluator" "server" "test") | nindent 12 }}
      ports:
        - {protocol: TCP, port: {{ $port }}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "triyoke.metadata" (list $ $service) | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- include "triyoke.selector" (list $ $service) | nindent 6 }}
  template:
    metadata:
      {{- /* No version among them, so that upgrading Triyoke does not restart its store and broker. */}}
      labels: {{- merge (include "triyoke.selector" (list $ $service) | fromYaml) $.Values.podLabels | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext: {{- include "triyoke.podSecurity" 999 | nindent 8 }}
      {{- include "triyoke.placement" (list $ $own) | nindent 6 }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: files, configMap: {name: {{ $name }}, defaultMode: 365}}
      containers:
        - name: {{ $service }}
          image: {{ quote $own.image }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          securityContext: {{- include "triyoke.containerSecurity" $ | nindent 12 }}
          resources: {{- toYaml $own.resources | nindent 12 }}
          ports:
            - {name: main, containerPort: {{ $port }}}
          startupProbe: {tcpSocket: {port: main}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {tcpSocket: {port: main}, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
          {{- include (printf "triyoke.container.%s" $service) $ | nindent 10 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $own.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ quote $own.storage.size }}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "triyoke.metadata" (list $ $service) | nindent 2 }}
data:
  {{- if eq $service "redis" }}
  triyoke-redis: | {{- $.Files.Get "files/triyoke-redis.sh" | nindent 4 }}
  {{- else }}
  triyoke.conf: |
    # By itself RabbitMQ would size its memory by the node's.
    {{- with ($own.resources.limits).memory | toString | regexFind "^[0-9]+[MG]i?$" }}
    total_memory_available_override_value = {{ . }}B
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "triyoke.container.redis" -}}
command: [triyoke-redis, serve]
env:
  {{- include "triyoke.password" (list . "REDISCLI_AUTH" "redis-password") | nindent 2 }}
  - {name: REDIS_MAX_MEMORY, value: {{ quote .Values.redis.maxMemory }}}
{{- /* The port is open while the data is still loading. */}}
readinessProbe:
  exec: {command: [sh, -c, 'test "$(redis-cli ping)" = PONG']}
  periodSeconds: 5
  timeoutSeconds: 10
volumeMounts:
  - {name: data, mountPath: /data}
  - {name: tmp, mountPath: /tmp}
  - {name: files, mountPath: /usr/local/sbin/triyoke-redis, subPath: triyoke-redis}
{{- end }}

{{- define "triyoke.container.rabbitmq" -}}
env:
  - {name: RABBITMQ_DEFAULT_USER, value: triyoke}
  {{- include "triyoke.password" (list . "RABBITMQ_DEFAULT_PASS" "rabbitmq-password") | nindent 2 }}
  - {name: RABBITMQ_NODENAME, value: rabbit@localhost}
  {{- /* Erlang refuses a cookie that fsGroup has made readable, so the cookie stays off the volume. */}}
  - {name: HOME, value: /tmp}
readinessProbe: {tcpSocket: {port: main}, periodSeconds: 5, timeoutSeconds: 10}
volumeMounts:
  - {name: data, mountPath: /var/lib/rabbitmq}
  - {name: tmp, mountPath: /tmp}
  - {name: files, mountPath: /etc/rabbitmq/conf.d/20-triyoke.conf, subPath: triyoke.conf}
{{- end }}
