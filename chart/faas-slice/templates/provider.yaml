{{- $tls := (.Values.tls).existingSecret -}}
{{- $scheme := ternary ", scheme: HTTPS" "" (not (empty $tls)) -}}
apiVersion: v1
kind: Service
metadata:
  name: faas-slice
  namespace: {{ .Release.Namespace }}
  labels: {{- include "faas-slice.labels" "provider" | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "faas-slice.labels" "provider" | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http{{ if $tls }}, appProtocol: https{{ end }}}
---
# Its address is in the preStop hook of every function's pod, so it outlives the release as they do.
apiVersion: v1
kind: Service
metadata:
  name: faas-slice-drain
  namespace: {{ .Release.Namespace }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  selector: {{- include "faas-slice.labels" "provider" | nindent 4 }}
  ports:
    - {name: drain, port: 8082, targetPort: peers}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: faas-slice
  namespace: {{ .Release.Namespace }}
  labels: {{- include "faas-slice.labels" "provider" | nindent 4 }}
spec:
  replicas: {{ .Values.provider.replicas }}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector:
    matchLabels: {{- include "faas-slice.labels" "provider" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "faas-slice.labels" "provider" | nindent 8 }}
      {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "8080" }}
      {{- if $tls }}{{ $_ := set $scrape "prometheus.io/scheme" "https" }}{{ end }}
      annotations: {{- merge (dict) .Values.provider.podAnnotations $scrape | toYaml | nindent 8 }}
    spec:
      serviceAccountName: faas-slice
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $key, $value := pick .Values.provider "affinity" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "faas-slice.labels" "provider" | nindent 14 }}
      terminationGracePeriodSeconds: {{ int .Values.provider.terminationGracePeriodSeconds }}
      containers:
        - name: provider
          {{- include "faas-slice.image" . | nindent 10 }}
          args:
            - serve
            - --namespace={{ .Release.Namespace }}
            - --pod-name=$(POD_NAME)
            - --secret-mount-path=/var/secrets
            - --standalone={{ .Values.standalone }}
            - --set-nonroot-user={{ .Values.setNonRootUser }}
            - --runtime-class={{ include "faas-slice.runtimeClass" . }}
            {{- /* Helm reads a number as a float, and 0 counts as empty. */}}
            {{- $parkMemory := dig "memory" "" (.Values.parking | default dict) }}
            - {{ printf "--park-memory=%v" (ternary $parkMemory (int64 $parkMemory) (kindIs "string" $parkMemory)) | quote }}
            - --park-priority-class={{ (.Values.parking).priorityClassName | default "faas-slice-parking" }}
            {{- include "faas-slice.scopeArgs" . | nindent 12 }}
            {{- if (.Values.openai).existingSecret }}
            - --openai-key-file=/var/openai/api-key
            {{- end }}
            {{- if .Values.requireKey }}
            - --require-key
            {{- end }}
            {{- if .Values.accessLog }}
            - --access-log=-
            {{- end }}
            {{- if $tls }}
            - --tls-cert=/var/tls/tls.crt
            - --tls-key=/var/tls/tls.key
            {{- end }}
            {{- range .Values.corsOrigins }}
            - {{ printf "--cors-origin=%s" . | quote }}
            {{- end }}
            {{- range .Values.provider.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: GOMEMLIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory}}
            {{- with (.Values.weights).hubEndpoint }}
            - {name: HF_ENDPOINT, value: {{ quote . }}}
            {{- end }}
            {{- with (.Values.weights).proxy }}
            - {name: HTTP_PROXY, value: {{ quote . }}}
            - {name: HTTPS_PROXY, value: {{ quote . }}}
            # The API server is never behind the proxy.
            - {name: NO_PROXY, value: {{ concat (list "$(KUBERNETES_SERVICE_HOST)") ($.Values.weights.noProxy | default list) | join "," | quote }}}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: peers, containerPort: 8082}
          # No probe depends on the API server, since calls do not. A stalled control loop fails /healthz, but not /readyz.
          startupProbe: {httpGet: {path: /healthz, port: http{{ $scheme }}}, periodSeconds: 1, failureThreshold: 300}
          readinessProbe: {httpGet: {path: /readyz, port: http{{ $scheme }}}, periodSeconds: 2, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: http{{ $scheme }}}, timeoutSeconds: 5, failureThreshold: 6}
          resources: {{- toYaml .Values.provider.resources | nindent 12 }}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: basic-auth, mountPath: /var/secrets, readOnly: true}
            {{- if (.Values.openai).existingSecret }}
            - {name: openai, mountPath: /var/openai, readOnly: true}
            {{- end }}
            {{- if $tls }}
            # The kubelet would never update a file that was mounted with subPath.
            - {name: tls, mountPath: /var/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: basic-auth
          secret: {secretName: {{ include "faas-slice.secret" . }}}
        {{- with (.Values.openai).existingSecret }}
        - name: openai
          secret: {secretName: {{ quote . }}, items: [{key: api-key, path: api-key}]}
        {{- end }}
        {{- with $tls }}
        - name: tls
          secret: {secretName: {{ quote . }}, items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]}
        {{- end }}
