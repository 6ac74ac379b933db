{{- /* Values that the schema allows one by one, but that cannot work together. */}}
{{- with .Values.sandbox }}
{{- $hasEngine := or .docker.host .docker.sidecar.enabled }}
{{- if and (eq .backend "docker") (not $hasEngine) }}
{{- fail "sandbox.backend=docker needs sandbox.docker.host, or sandbox.docker.sidecar.enabled=true" }}
{{- else if and (ne .backend "docker") $hasEngine }}
{{- fail "sandbox.docker names an engine that would not be used; set sandbox.backend=docker" }}
{{- else if and .docker.host .docker.sidecar.enabled }}
{{- fail "choose one of sandbox.docker.host and sandbox.docker.sidecar.enabled" }}
{{- else if and .docker.host (not .docker.tlsSecret) }}
{{- fail "sandbox.docker.host needs sandbox.docker.tlsSecret, since an engine without TLS gives root to all who reach it" }}
{{- end }}
{{- end }}

{{- range $role := list "planner" "generator" "evaluator" }}
{{- with (get $.Values $role).autoscaling }}
{{- if .enabled }}
{{- if gt (int .minReplicas) (int .maxReplicas) }}
{{- fail (printf "%s.autoscaling.minReplicas is above maxReplicas" $role) }}
{{- else if and (eq (int .minReplicas) 0) (eq $.Values.autoscaler.kind "hpa") }}
{{- fail (printf "%s.autoscaling.minReplicas=0 needs autoscaler.kind=keda" $role) }}
{{- else if eq (int $.Values.server.replicas) 0 }}
{{- fail "autoscaling reads demand from the server; set server.replicas to 1 or more" }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- if and .Values.ingress.enabled (not .Values.ingress.host) }}
{{- fail "ingress.enabled needs ingress.host" }}
{{- end }}

{{- if and .Values.previews.tlsSecret (not .Values.previews.domain) }}
{{- fail "previews.tlsSecret needs previews.domain" }}
{{- end }}

{{- $elsewhere := dict
  "sandbox" "the values under sandbox"
  "worker.slots" "each role's slots"
  "worker.grace" "handoverSeconds"
  "worker.listen" "the chart's port, 9090"
  "server.listen" "service.port"
  "server.token" "passwords.existingSecret"
  "store.redis_url" "redis.urlSecret"
  "store.blobs.secret_access_key" "a Secret in envFrom"
  "broker.amqp_url" "rabbitmq.urlSecret"
}}
{{- range $path, $remedy := $elsewhere }}
{{- $found := $.Values.settings }}
{{- range splitList "." $path }}
{{- $found = and (kindIs "map" $found) (get $found .) }}
{{- end }}
{{- if $found }}
{{- fail (printf "settings.%s is not taken; use %s" $path $remedy) }}
{{- end }}
{{- end }}
