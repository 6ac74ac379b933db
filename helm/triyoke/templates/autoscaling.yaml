{{- /* Demand is the steps that wait plus those that run. A queue's length would count a busy worker as idle. */}}
{{- $scaler := .Values.autoscaler }}
{{- range $role := list "planner" "generator" "evaluator" }}
{{- $own := get $.Values $role }}
{{- $name := printf "%s-%s" (include "triyoke.name" $) $role }}
{{- if and $own.autoscaling.enabled (eq $scaler.kind "keda") }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {{- include "triyoke.metadata" (list $ $role) | nindent 2 }}
spec:
  secretTargetRef:
    - {parameter: token, name: {{ include "triyoke.passwordSecret" $ | quote }}, key: token}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "triyoke.metadata" (list $ $role) | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $name }}}
  minReplicaCount: {{ $own.autoscaling.minReplicas }}
  maxReplicaCount: {{ $own.autoscaling.maxReplicas }}
  pollingInterval: 5
  cooldownPeriod: {{ $scaler.scaleDownSeconds }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: {scaleDown: {stabilizationWindowSeconds: {{ $scaler.scaleDownSeconds }}}}
  triggers:
    - type: metrics-api
      metricType: AverageValue
      authenticationRef: {name: {{ $name }}}
      metadata:
        url: {{ include "triyoke.serverUrl" $ }}/v1/demand
        valueLocation: {{ $role }}
        targetValue: {{ quote $own.slots }}
        authMode: bearer
{{- else if $own.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "triyoke.metadata" (list $ $role) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ $own.autoscaling.minReplicas }}
  maxReplicas: {{ $own.autoscaling.maxReplicas }}
  behavior: {scaleDown: {stabilizationWindowSeconds: {{ $scaler.scaleDownSeconds }}}}
  metrics:
    - type: External
      external:
        metric:
          name: triyoke_steps_demand
          selector: {matchLabels: {{ merge (dict "role" $role) $scaler.metricLabels | toJson }}}
        target: {type: AverageValue, averageValue: {{ quote $own.slots }}}
{{- end }}
{{- end }}
