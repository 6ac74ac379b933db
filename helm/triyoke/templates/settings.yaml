apiVersion: v1
kind: ConfigMap
metadata: {{- include "triyoke.metadata" (list . "settings") | nindent 2 }}
data:
  worker.yaml: | {{- include "triyoke.settings.worker" . | nindent 4 }}
  server.yaml: | {{- include "triyoke.settings.server" . | nindent 4 }}
