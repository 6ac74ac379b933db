{{/* Short enough for the longest suffix, and for a StatefulSet's revision label. */}}
{{- define "triyoke.name" -}}
{{- ternary .Release.Name (printf "%s-triyoke" .Release.Name) (contains "triyoke" .Release.Name) | trunc 42 | trimSuffix "-" }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "triyoke.selector" -}}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "triyoke.labels" -}}
{{ include "triyoke.selector" . }}
app.kubernetes.io/name: triyoke
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* The name, namespace and labels of a component's objects. Takes (list $ component). */}}
{{- define "triyoke.metadata" -}}
name: {{ include "triyoke.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "triyoke.labels" . | nindent 2 }}
{{- end }}

{{/* Selects the release's pods of the components that follow `$` in the list. */}}
{{- define "triyoke.pods" -}}
matchLabels:
  app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
matchExpressions:
  - {key: app.kubernetes.io/component, operator: In, values: {{ toJson (rest .) }}}
{{- end }}

{{/* Selects the pods that start sandboxes. */}}
{{- define "triyoke.sandboxStarters" -}}
{{- $workers := list . "planner" "generator" "evaluator" "test" }}
{{- include "triyoke.pods" (ternary (append $workers "server") $workers .Values.previews.enabled) }}
{{- end }}

{{- define "triyoke.passwordSecret" -}}
{{- .Values.passwords.existingSecret | default (printf "%s-passwords" (include "triyoke.name" .)) }}
{{- end }}

{{- define "triyoke.sandboxNamespace" -}}
{{- .Values.sandbox.kubernetes.namespace | default .Release.Namespace }}
{{- end }}

{{- define "triyoke.serverUrl" -}}
http://{{ include "triyoke.name" . }}-server.{{ .Release.Namespace }}.svc:{{ .Values.service.port }}
{{- end }}

{{/* Takes (list $ image). */}}
{{- define "triyoke.image" -}}
{{- $ := first . }}
{{- $image := last . }}
{{- $registry := ternary $image.registry $.Values.image.registry (kindIs "string" $image.registry) }}
{{- with $registry }}{{ trimSuffix "/" . }}/{{ end }}{{ $image.repository }}:{{ $image.tag | default $.Chart.AppVersion }}
{{- end }}

{{- define "triyoke.sandboxMetadata" -}}
name: {{ include "triyoke.name" . }}-sandbox
namespace: {{ include "triyoke.sandboxNamespace" . | quote }}
labels: {{- include "triyoke.labels" (list . "sandbox") | nindent 2 }}
{{- end }}
