{{/* Takes what triyoke.podSpec does. */}}
{{- define "triyoke.env" -}}
{{- $ := .root -}}
- {name: TRIYOKE_CONFIG, value: /etc/triyoke/{{ ternary "worker" "server" .isWorker }}.yaml}
{{ include "triyoke.serviceUrl" (list $ "redis" "TRIYOKE_REDIS_URL" "redis://:%s@%s:6379") }}
{{ include "triyoke.serviceUrl" (list $ "rabbitmq" "TRIYOKE_AMQP_URL" "amqp://triyoke:%s@%s:5672") }}
{{- if or .isWorker $.Values.previews.enabled }}
{{ include (printf "triyoke.env.%s" $.Values.sandbox.backend) $ }}
{{- end }}
{{- if not .isWorker }}
- name: TRIYOKE_SERVER__PREVIEWS__OWN_ADDRESS
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
{{ include "triyoke.password" (list $ "TRIYOKE_TOKEN" "token") }}
- {name: TRIYOKE_URL, value: "http://127.0.0.1:8080"}
{{- end }}
{{- with $.Values.monitoring.otlpEndpoint }}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
{{- end }}
{{- with concat $.Values.env (.own.env | default list) }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Takes (list $ variable key). */}}
{{- define "triyoke.password" -}}
- name: {{ index . 1 }}
  valueFrom: {secretKeyRef: {name: {{ include "triyoke.passwordSecret" (first .) | quote }}, key: {{ last . }}}}
{{- end }}

{{/* Takes (list $ service variable format-of-the-bundled-one). */}}
{{- define "triyoke.serviceUrl" -}}
{{- $ := first . }}
{{- $service := index . 1 }}
{{- $secret := (get $.Values $service).urlSecret }}
{{- if $secret.name -}}
- name: {{ index . 2 }}
  valueFrom: {secretKeyRef: {{ toJson $secret }}}
{{- else -}}
{{- $variable := printf "%s_PASSWORD" (upper $service) -}}
{{ include "triyoke.password" (list $ $variable (printf "%s-password" $service)) }}
- name: {{ index . 2 }}
  value: {{ printf (last .) (printf "$(%s)" $variable) (printf "%s-%s" (include "triyoke.name" $) $service) | quote }}
{{- end }}
{{- end }}

{{- define "triyoke.env.kubernetes" -}}
- name: TRIYOKE_SANDBOX__KUBERNETES__WORKER_ADDRESS
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
{{- if eq (include "triyoke.sandboxNamespace" .) .Release.Namespace }}
- name: TRIYOKE_SANDBOX__KUBERNETES__WORKER_POD__NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
- name: TRIYOKE_SANDBOX__KUBERNETES__WORKER_POD__UID
  valueFrom: {fieldRef: {fieldPath: metadata.uid}}
{{- end }}
{{- end }}

{{- define "triyoke.env.docker" -}}
{{- if .Values.sandbox.docker.sidecar.enabled -}}
- {name: DOCKER_HOST, value: "unix:///run/engine/docker.sock"}
{{- else -}}
- {name: DOCKER_HOST, value: {{ quote .Values.sandbox.docker.host }}}
- {name: DOCKER_TLS_VERIFY, value: "1"}
- {name: DOCKER_CERT_PATH, value: /run/engine}
{{- end }}
{{- end }}
