{{- if eq .Values.sandbox.backend "kubernetes" }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "triyoke.metadata" (list . "worker") | nindent 2 }}
spec:
  podSelector: {{- include "triyoke.pods" (list . "planner" "generator" "evaluator" "test") | nindent 4 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {protocol: TCP, port: 9090}
    # A sandbox shows that it is cut off by failing to reach its worker. Workers admit sandboxes on purpose, so that
    # nothing but the sandbox's own policy can be the cause.
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ include "triyoke.sandboxNamespace" . | quote }}}}
          podSelector: {{- include "triyoke.pods" (list . "sandbox") | nindent 12 }}
{{- end }}
