{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: faas-slice-dashboard
  namespace: {{ .Values.dashboard.namespace | default .Release.Namespace }}
  labels: {{- merge (include "faas-slice.labels" "provider" | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  faas-slice.json: | {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
