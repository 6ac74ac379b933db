{{- if eq .Values.sandbox.backend "kubernetes" }}
# Only those who start sandboxes may connect to one, and it may connect to nothing.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "triyoke.sandboxMetadata" . | nindent 2 }}
spec:
  podSelector: {{- include "triyoke.pods" (list . "sandbox") | nindent 4 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}}
          podSelector: {{- include "triyoke.sandboxStarters" . | nindent 12 }}
      ports:
        - {protocol: TCP, port: 7077}
{{- end }}
