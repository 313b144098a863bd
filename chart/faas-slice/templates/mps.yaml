apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: faas-slice-mps
  namespace: {{ .Release.Namespace }}
  labels: {{- include "faas-slice.labels" "mps" | nindent 4 }}
spec:
  # The end of this pod is the end of every spatial replica on its node, so an upgrade leaves it running.
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {{- include "faas-slice.labels" "mps" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "faas-slice.labels" "mps" | nindent 8 }}
      annotations: {{- include "faas-slice.nriAnnotation" "mps" | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "faas-slice.nodePod" . | nindent 6 }}
      containers:
        - name: mps
          {{- include "faas-slice.nodeContainer" . | nindent 10 }}
          args:
            - mps
            - --simulate-gpus={{ .Values.gpus.simulate }}
          # It has no probe: it restarts its own daemons, and a restart of this container would end every client.
          resources: {{- toYaml .Values.mps.resources | nindent 12 }}
          volumeMounts:
            - {name: mps, mountPath: /run/faas-slice/mps}
      volumes:
        - name: mps
          hostPath: {path: /run/faas-slice/mps, type: DirectoryOrCreate}
