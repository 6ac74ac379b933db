apiVersion: v1
kind: Service
metadata:
  {{- include "triyoke.metadata" (list . "server") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "triyoke.selector" (list . "server") | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "triyoke.metadata" (list $ "server") | nindent 2 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- $sites := list (pick . "host" "tlsSecret") }}
  {{- with $.Values.previews }}
  {{- if and .enabled .domain }}
  {{- $sites = append $sites (dict "host" (printf "*.%s" .domain) "tlsSecret" .tlsSecret) }}
  {{- end }}
  {{- end }}
  {{- $tls := list }}
  {{- range $sites }}
  {{- if .tlsSecret }}
  {{- $tls = append $tls (dict "hosts" (list .host) "secretName" .tlsSecret) }}
  {{- end }}
  {{- end }}
  {{- with $tls }}
  tls: {{ toJson . }}
  {{- end }}
  rules:
    {{- range $sites }}
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ include "triyoke.name" $ }}-server, port: {name: http}}}
    {{- end }}
{{- end }}
{{- end }}
