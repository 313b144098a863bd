{{/* The labels of one component. The argument is its name. */}}
{{- define "faas-slice.labels" -}}
app.kubernetes.io/name: faas-slice
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "faas-slice.image" -}}
{{- /* Helm reads a tag of digits as a float. */ -}}
{{- $tag := .Values.image.tag -}}
image: {{ printf "%s:%v" .Values.image.repository (ternary ($tag | default .Chart.AppVersion) (int64 $tag) (kindIs "string" $tag)) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "faas-slice.secret" -}}
{{ .Values.basicAuth.existingSecret | default "basic-auth" }}
{{- end }}

{{/* Simulated GPUs need no container toolkit. */}}
{{- define "faas-slice.runtimeClass" -}}
{{ if not .Values.gpus.simulate }}{{ .Values.gpus.runtimeClassName }}{{ end }}
{{- end }}

{{- define "faas-slice.scopeArgs" -}}
- --function-namespace={{ .Values.functionNamespace }}
- --all-namespaces={{ .Values.allNamespaces }}
{{- end }}

{{/* What the pods of both DaemonSets have. MPS and NVML name processes by their host PIDs. */}}
{{- define "faas-slice.nodePod" -}}
hostPID: true
priorityClassName: system-node-critical
{{- with include "faas-slice.runtimeClass" . }}
runtimeClassName: {{ . }}
{{- end }}
nodeSelector: {{- toYaml .Values.gpus.nodeSelector | nindent 2 }}
# The GPU Operator cannot unload a driver that these pods have open. They leave for that step of its upgrade.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: nvidia.com/gpu-driver-upgrade-state, operator: NotIn, values: [pod-restart-required]}
            - {key: nvidia.com/gpu.deploy.client, operator: NotIn, values: [paused-for-driver-upgrade]}
tolerations: {{- toYaml .Values.gpus.tolerations | nindent 2 }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Asks the GPU Operator's NRI plugin, where that runs, for the driver and all GPUs. The argument is the container's name. */}}
{{- define "faas-slice.nriAnnotation" -}}
nvidia.cdi.k8s.io/container.{{ . }}: management.nvidia.com/gpu=all
{{- end }}

{{- define "faas-slice.nodeContainer" -}}
{{ include "faas-slice.image" . }}
securityContext: {privileged: true, runAsUser: 0}
env:
  - {name: NVIDIA_VISIBLE_DEVICES, value: all}
  - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
  - name: NODE_NAME
    valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
  - name: POD_IP
    valueFrom: {fieldRef: {fieldPath: status.podIP}}
{{- end }}

{{/*
A role and its binding to a service account of the release.
Takes root, name, account, rules, and namespace, which is empty for the whole cluster.
*/}}
{{- define "faas-slice.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ . }}
  {{- end }}
rules: {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account }}, namespace: {{ .root.Release.Namespace }}}
{{- end }}
