{{- /* What the schema cannot know. Without a cluster to ask, as in "helm template", nothing is checked. */ -}}
{{- if and (not .Values.allNamespaces) (.Capabilities.APIVersions.Has "faasshare.tum/v1/SharePod") }}
{{- range (lookup "faasshare.tum/v1" "SharePod" "" "").items }}
{{- if and (ne .metadata.namespace $.Values.functionNamespace) (dig "status" "replicas" 0 .) }}
{{- fail (printf "functionNamespace: %s.%s runs outside %s, and its GPUs would be booked twice; delete it first, or set allNamespaces=true"
  .metadata.name .metadata.namespace $.Values.functionNamespace) }}
{{- end }}
{{- end }}
{{- end }}
{{- with .Values.basicAuth.existingSecret }}
{{- if and (lookup "v1" "Service" $.Release.Namespace "faas-slice") (not (lookup "v1" "Secret" $.Release.Namespace .)) }}
{{- fail (printf "basicAuth.existingSecret: there is no Secret %s in %s; create it first" . $.Release.Namespace) }}
{{- end }}
{{- end }}
{{- with (.Values.openai).existingSecret }}
{{- if and (lookup "v1" "Service" $.Release.Namespace "faas-slice") (not (dig "data" "api-key" "" (lookup "v1" "Secret" $.Release.Namespace .))) }}
{{- fail (printf "openai.existingSecret: there is no Secret %s with the key api-key in %s; create it first" . $.Release.Namespace) }}
{{- end }}
{{- end }}
{{- with (.Values.tls).existingSecret }}
{{- if and (lookup "v1" "Service" $.Release.Namespace "faas-slice") (not (dig "data" "tls.key" "" (lookup "v1" "Secret" $.Release.Namespace .))) }}
{{- fail (printf "tls.existingSecret: there is no Secret %s with the key tls.key in %s; create it first, or wait for its Certificate" . $.Release.Namespace) }}
{{- end }}
{{- end }}
