apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: faas-slice-agent
  namespace: {{ .Release.Namespace }}
  labels: {{- include "faas-slice.labels" "agent" | nindent 4 }}
spec:
  # Replicas do not notice an agent's restart, so a large fleet need not take them one by one.
  updateStrategy: {rollingUpdate: {maxUnavailable: 25%}}
  selector:
    matchLabels: {{- include "faas-slice.labels" "agent" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "faas-slice.labels" "agent" | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8083"
        {{- include "faas-slice.nriAnnotation" "agent" | nindent 8 }}
    spec:
      serviceAccountName: faas-slice-agent
      {{- include "faas-slice.nodePod" . | nindent 6 }}
      containers:
        - name: agent
          {{- include "faas-slice.nodeContainer" . | nindent 10 }}
          args:
            - agent
            - --node=$(NODE_NAME)
            - --pod-ip=$(POD_IP)
            - --simulate-gpus={{ .Values.gpus.simulate }}
            {{- include "faas-slice.scopeArgs" . | nindent 12 }}
          ports:
            - {name: health, containerPort: 8083}
          resources: {{- toYaml .Values.agent.resources | nindent 12 }}
          # It fails only where the agent's loop hangs, as on a driver that does not return.
          startupProbe: {httpGet: {path: /healthz, port: health}, periodSeconds: 1, failureThreshold: 180}
          livenessProbe: {httpGet: {path: /healthz, port: health}, timeoutSeconds: 5}
          volumeMounts:
            - {name: mps, mountPath: /run/faas-slice/mps}
            - {name: plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: cdi, mountPath: /var/run/cdi}
      volumes:
        - name: cdi
          hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}
        - name: mps
          hostPath: {path: /run/faas-slice/mps, type: DirectoryOrCreate}
        - name: plugins
          hostPath: {path: {{ .Values.gpus.devicePluginDir }}, type: Directory}
