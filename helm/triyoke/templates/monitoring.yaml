{{- define "triyoke.monitoringMetadata" -}}
{{- merge (include "triyoke.metadata" . | fromYaml) (dict "labels" (first .).Values.monitoring.labels) | toYaml }}
{{- end }}

{{- if .Values.monitoring.serviceMonitor.enabled }}
{{- range $role := list "planner" "generator" "evaluator" "server" }}
{{- if ne $role "server" }}
---
apiVersion: v1
kind: Service
metadata: {{- include "triyoke.metadata" (list $ $role) | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "triyoke.selector" (list $ $role) | nindent 4 }}
  ports:
    - {name: http, port: 9090}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "triyoke.monitoringMetadata" (list $ $role) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "triyoke.selector" (list $ $role) | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ $.Values.monitoring.serviceMonitor.interval }}
      {{- if eq $role "server" }}
      authorization:
        credentials: {name: {{ include "triyoke.passwordSecret" $ | quote }}, key: token}
      {{- end }}
{{- end }}
{{- end }}

{{- if .Values.monitoring.alertRules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "triyoke.monitoringMetadata" (list . "alerts") | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{- $label := dict "labels" (dict "grafana_dashboard" "1") }}
metadata: {{- merge (include "triyoke.monitoringMetadata" (list . "dashboard") | fromYaml) $label | toYaml | nindent 2 }}
data:
  triyoke.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
