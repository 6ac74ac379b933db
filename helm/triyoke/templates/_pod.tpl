{{/* The `restricted` Pod Security level, for a pod. Takes the user id. */}}
{{- define "triyoke.podSecurity" -}}
runAsNonRoot: true
runAsUser: {{ . }}
runAsGroup: {{ . }}
fsGroup: {{ . }}
fsGroupChangePolicy: OnRootMismatch
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "triyoke.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes (list $ values-of-the-component). */}}
{{- define "triyoke.placement" -}}
enableServiceLinks: false
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick (last .) "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/*
The spec of a worker's, the server's or the test's pod, which ends inside its one container, for the caller to go on.
Takes (dict "root" $ "own" values-of-the-component "isWorker" bool "name" container-name).
*/}}
{{- define "triyoke.podSpec" -}}
{{- $ := .root }}
{{- $sandbox := $.Values.sandbox }}
{{- $startsSandboxes := or .isWorker $.Values.previews.enabled }}
{{- $onDocker := and $startsSandboxes (eq $sandbox.backend "docker") }}
{{- $sidecar := and $onDocker $sandbox.docker.sidecar.enabled }}
{{- $remote := and $onDocker (not $sidecar) }}
{{- $ca := and $startsSandboxes $sandbox.caConfigMap -}}
serviceAccountName: {{ include "triyoke.name" $ }}-{{ ternary "worker" "server" .isWorker }}
automountServiceAccountToken: {{ and $startsSandboxes (not $onDocker) }}
securityContext: {{- include "triyoke.podSecurity" 65532 | nindent 2 }}
{{ include "triyoke.placement" (list $ .own) }}
volumes:
  - {name: settings, configMap: {name: {{ include "triyoke.name" $ }}-settings}}
  - {name: tmp, emptyDir: {}}
  {{- if $ca }}
  - {name: sandbox-ca, configMap: {name: {{ quote $ca }}}}
  {{- end }}
  {{- if $remote }}
  - {name: docker, secret: {secretName: {{ quote $sandbox.docker.tlsSecret }}, defaultMode: 288}}
  {{- else if $sidecar }}
  - {name: docker, emptyDir: {}}
  - {name: docker-data, emptyDir: {}}
  {{- end }}
  {{- with $.Values.volumes }}{{ toYaml . | nindent 2 }}{{ end }}
{{- $wait := include "triyoke.waitForServices" . }}
{{- if or $wait $sidecar }}
initContainers:
  {{- if $sidecar }}{{ include "triyoke.dockerSidecar" $ | nindent 2 }}{{ end }}
  {{- with $wait }}{{ nindent 2 . }}{{ end }}
{{- end }}
containers:
  - name: {{ .name }}
    image: {{ include "triyoke.image" (list $ $.Values.image) | quote }}
    imagePullPolicy: {{ $.Values.image.pullPolicy }}
    securityContext: {{- include "triyoke.containerSecurity" . | nindent 6 }}
    resources: {{- toYaml .own.resources | nindent 6 }}
    terminationMessagePolicy: FallbackToLogsOnError
    env: {{- include "triyoke.env" . | nindent 6 }}
    {{- $keys := and .isWorker $.Values.keys.existingSecret }}
    {{- if or $keys $.Values.envFrom }}
    envFrom:
      {{- with $keys }}
      - secretRef: {name: {{ quote . }}}
      {{- end }}
      {{- with $.Values.envFrom }}{{ toYaml . | nindent 6 }}{{ end }}
    {{- end }}
    volumeMounts:
      - {name: settings, mountPath: /etc/triyoke, readOnly: true}
      - {name: tmp, mountPath: /tmp}
      {{- if $ca }}
      - {name: sandbox-ca, mountPath: /etc/sandbox-ca, readOnly: true}
      {{- end }}
      {{- if $onDocker }}
      - {name: docker, mountPath: /run/engine, readOnly: true}
      {{- end }}
      {{- with $.Values.volumeMounts }}{{ toYaml . | nindent 6 }}{{ end }}
{{- end }}

{{/* A process exits if it finds no store or broker at its start, and a first install would wait out the back-off. */}}
{{- define "triyoke.waitForServices" -}}
{{- $ := .root }}
{{- $ports := list }}
{{- range $service, $port := dict "redis" 6379 "rabbitmq" 5672 }}
{{- if not (get $.Values $service).urlSecret.name }}
{{- $ports = append $ports (printf "%s-%s/%d" (include "triyoke.name" $) $service $port) }}
{{- end }}
{{- end }}
{{- if $ports -}}
- name: wait-for-services
  image: {{ include "triyoke.image" (list $ $.Values.image) | quote }}
  imagePullPolicy: {{ $.Values.image.pullPolicy }}
  securityContext: {{- include "triyoke.containerSecurity" . | nindent 4 }}
  resources: {{- toYaml .own.resources | nindent 4 }}
  args:
    - bash
    - -c
    - for port in {{ join " " $ports }}; do until timeout 3 bash -c "</dev/tcp/$port"; do sleep 1; done; done
{{- end }}
{{- end }}

{{/* It listens on a socket alone, and as a native sidecar it outlives the worker's handover. */}}
{{- define "triyoke.dockerSidecar" -}}
- name: docker
  image: {{ quote .Values.sandbox.docker.sidecar.image }}
  imagePullPolicy: {{ .Values.image.pullPolicy }}
  restartPolicy: Always
  args: [dockerd, "--host=unix:///run/engine/docker.sock", --group=65532, --bridge=none, --iptables=false]
  securityContext: {privileged: true, runAsNonRoot: false, runAsUser: 0, runAsGroup: 0, seccompProfile: {type: Unconfined}}
  resources: {{- toYaml .Values.sandbox.docker.sidecar.resources | nindent 4 }}
  startupProbe:
    exec: {command: [docker, "--host=unix:///run/engine/docker.sock", version]}
    periodSeconds: 2
    timeoutSeconds: 10
    failureThreshold: 90
  volumeMounts:
    - {name: docker, mountPath: /run/engine}
    - {name: docker-data, mountPath: /var/lib/docker}
{{- end }}
