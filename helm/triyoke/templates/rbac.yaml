{{- range list "worker" "server" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "triyoke.metadata" (list $ .) | nindent 2 }}
  {{- with $.Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
{{- if eq .Values.sandbox.backend "kubernetes" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "triyoke.sandboxMetadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "triyoke.sandboxMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "triyoke.name" . }}-sandbox}
subjects:
  - {kind: ServiceAccount, name: {{ include "triyoke.name" . }}-worker, namespace: {{ quote .Release.Namespace }}}
  {{- if .Values.previews.enabled }}
  - {kind: ServiceAccount, name: {{ include "triyoke.name" . }}-server, namespace: {{ quote .Release.Namespace }}}
  {{- end }}
{{- end }}
