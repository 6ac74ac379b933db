{{- if not .Values.passwords.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "triyoke.passwordSecret" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "triyoke.metadata" (list . "passwords") | nindent 2 }}
  annotations:
    # The volumes outlive an uninstall, and RabbitMQ's holds its password.
    helm.sh/resource-policy: keep
data:
  {{- range list "token" "redis-password" "rabbitmq-password" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
