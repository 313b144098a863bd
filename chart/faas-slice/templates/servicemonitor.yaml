{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: faas-slice
  namespace: {{ .Release.Namespace }}
  labels: {{- merge (include "faas-slice.labels" "provider" | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "faas-slice.labels" "provider" | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      {{- if (.Values.tls).existingSecret }}
      scheme: https
      tlsConfig: {{ .Values.serviceMonitor.tlsConfig | default (dict "insecureSkipVerify" true) | toJson }}
      {{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: faas-slice-agent
  namespace: {{ .Release.Namespace }}
  labels: {{- merge (include "faas-slice.labels" "agent" | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "faas-slice.labels" "agent" | nindent 6 }}
  podMetricsEndpoints:
    - {port: health, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
