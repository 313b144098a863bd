{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $providers := dict "matchLabels" (include "faas-slice.labels" "provider" | fromYaml) }}
{{- $agents := dict "matchLabels" (include "faas-slice.labels" "agent" | fromYaml) }}
{{- $functions := dict "matchExpressions" (list (dict "key" "faas-slice/revision" "operator" "Exists")) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: faas-slice, namespace: {{ $.Release.Namespace }}}
spec:
  podSelector: {{ toJson $providers }}
  policyTypes: [Ingress]
  ingress:
    # Kubelets ask here before they stop a pod, from addresses that differ by network plugin. All else there needs a token.
    - ports: [{port: peers}]
    - ports: [{port: http}]
      {{- if .from }}
      from:
        {{- toYaml .from | nindent 8 }}
        - {namespaceSelector: {}, podSelector: {{ toJson $functions }}}
      {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: faas-slice-functions, namespace: {{ $.Values.functionNamespace }}}
spec:
  podSelector: {{ toJson $functions }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote $.Release.Namespace }}}}
          podSelector: {{ toJson $providers }}
        # An agent calls the park and wake paths of the pods on its node.
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote $.Release.Namespace }}}}
          podSelector: {{ toJson $agents }}
{{- end }}
{{- end }}
