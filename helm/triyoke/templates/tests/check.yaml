# Does what a generator does before its first model call.
apiVersion: v1
kind: Pod
metadata:
  {{- merge (include "triyoke.metadata" (list . "test") | fromYaml) (dict "labels" .Values.podLabels) | toYaml | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  {{- include "triyoke.podSpec" (dict "root" . "own" .Values.generator "isWorker" true "name" "test") | nindent 2 }}
      args:
        - bash
        - -c
        - | {{- .Files.Get "files/test.sh" | replace "$" "$$" | nindent 10 }}
        - test
        - {{ include "triyoke.name" . }}-server/{{ .Values.service.port }}
