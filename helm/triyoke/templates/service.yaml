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
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ include "triyoke.name" $ }}-server, port: {name: http}}}
{{- end }}
{{- end }}
{{- with .Values.previews }}
{{- if and .enabled .domain $.Values.ingress.enabled }}
---
# Apart from the dashboard's, whose annotations may add a login that apps must not see.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "triyoke.metadata" (list $ "previews") | nindent 2 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $.Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: ["*.{{ .domain }}"], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: "*.{{ .domain }}"
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ include "triyoke.name" $ }}-server, port: {name: http}}}
{{- end }}
{{- end }}
