{{/* The workers' settings file. */}}
{{- define "triyoke.settings.worker" -}}
{{- $worker := dict "listen" "0.0.0.0:9090" "grace" (printf "%ds" (int .Values.handoverSeconds)) }}
{{- $sandbox := include "triyoke.settings.sandbox" . | fromYaml }}
{{- merge (dict "worker" $worker "sandbox" $sandbox) (omit (deepCopy .Values.settings) "server") | toYaml }}
{{- end }}

{{/* The server's. Even with no previews it reads `sandbox`, to refuse a job whose tenant has no such profile. */}}
{{- define "triyoke.settings.server" -}}
{{- $server := dict "listen" "0.0.0.0:8080" }}
{{- $own := dict "server" $server }}
{{- with .Values.ingress }}
{{- if .enabled }}
{{- $_ := set $server "public_url" (printf "%s://%s" (empty .tlsSecret | ternary "http" "https") .host) }}
{{- end }}
{{- end }}
{{- with .Values.previews }}
{{- if .enabled }}
{{- $_ := set $own "sandbox" (include "triyoke.settings.sandbox" $ | fromYaml) }}
{{- if .domain }}
{{- $_ := set $server "previews" (dict "url" (printf "%s://%s" (empty .tlsSecret | ternary "http" "https") .domain)) }}
{{- end }}
{{- else }}
{{- $_ := set $own "sandbox" (dict "profiles" $.Values.sandbox.profiles) }}
{{- $_ := set $server "previews" (dict "per_tenant" 0) }}
{{- end }}
{{- end }}
{{- merge (deepCopy .Values.settings) $own | toYaml }}
{{- end }}

{{- define "triyoke.settings.sandbox" -}}
{{- with .Values.sandbox }}
{{ pick . "backend" "memory" "cpus" "pids" "disk" "env" | toYaml }}
image: {{ include "triyoke.image" (list $ .image) | quote }}
{{- with .profiles }}
profiles:
  {{- range $name, $profile := . }}
  {{- $daemon := ternary (dict "daemon_image" (include "triyoke.image" (list $ $.Values.image))) dict (hasKey $profile "image") }}
  {{ quote $name }}: {{ merge $daemon $profile | toJson }}
  {{- end }}
{{- end }}
{{- with .runtime }}
runtime: {{ quote . }}
{{- end }}
{{- if .caConfigMap }}
ca_bundle: /etc/sandbox-ca/ca.crt
{{- end }}
{{- if eq .backend "kubernetes" }}
kubernetes:
  namespace: {{ include "triyoke.sandboxNamespace" $ | quote }}
  image_pull_policy: {{ $.Values.image.pullPolicy }}
  image_pull_secrets: {{ toJson $.Values.image.pullSecrets }}
  {{- if .image.addDaemon }}
  daemon_image: {{ include "triyoke.image" (list $ $.Values.image) | quote }}
  {{- end }}
  {{- with .caConfigMap }}
  ca_config_map: {{ quote . }}
  {{- end }}
  {{- with .kubernetes }}
  allow_open_network: {{ .allowOpenNetwork }}
  cpu_request: {{ .cpuRequest }}
  memory_request: {{ quote .memoryRequest }}
  disk_request: {{ quote .diskRequest }}
  start_timeout: {{ quote .startTimeout }}
  {{- /* A service mesh's proxy would give the pod a way out. */}}
  {{- $unmeshed := dict "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none" }}
  labels: {{ merge (include "triyoke.labels" (list $ "sandbox") | fromYaml) $unmeshed .podLabels | toJson }}
  {{- /* An eviction costs a step its processes, its dependencies and an attempt. */}}
  {{- $undisturbed := dict "karpenter.sh/do-not-disrupt" "true" }}
  annotations: {{ merge (dict "linkerd.io/inject" "disabled") .podAnnotations $undisturbed | toJson }}
  node_selector: {{ toJson .nodeSelector }}
  tolerations: {{ toJson .tolerations }}
  {{- with .affinity }}
  affinity: {{ toJson . }}
  {{- end }}
  {{- with .priorityClassName }}
  priority_class: {{ quote . }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
