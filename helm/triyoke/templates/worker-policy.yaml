{{- if eq .Values.sandbox.backend "kubernetes" }}
# A sandbox shows that it is cut off by failing to reach its worker, so nothing on the worker's side may be the cause:
# not a namespace that denies by default, and not a rule that has yet to learn the sandbox's address. A worker listens
# only for probes and metrics, and on that port, where it reads and says nothing.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "triyoke.metadata" (list . "worker") | nindent 2 }}
spec:
  podSelector: {{- include "triyoke.pods" (list . "planner" "generator" "evaluator" "test") | nindent 4 }}
  policyTypes: [Ingress]
  ingress: [{}]
{{- end }}
