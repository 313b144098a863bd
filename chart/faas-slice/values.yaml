# No image is published. Build the Dockerfile, push it where your nodes can pull it, and name it here.
image:
  repository: faas-slice
  # Empty is the chart's appVersion: dev in a checkout, and the release in a packaged chart.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Where functions that name no namespace run. The chart creates it if it is missing, and never deletes it.
functionNamespace: openfaas-fn
# Also serve every namespace that is labelled openfaas=1, and create and delete such namespaces through the API.
# The provider may then create pods and read secrets anywhere.
allNamespaces: false

# Do the gateway's part too, so that faas-cli needs nothing else. Turn it off behind an OpenFaaS gateway.
standalone: true

# Run every function as UID 12000.
setNonRootUser: false

basicAuth:
  # A Secret with the keys basic-auth-user and basic-auth-password. Without one, the chart makes up a password,
  # and keeps it over upgrades. Tools that only render the chart, such as Argo CD, need a Secret of yours.
  existingSecret: ""

openai:
  # A Secret whose key api-key holds one more API key, beside those of "faas-slice key create". /v1 then always asks for a key.
  existingSecret: ""

# Ask every call for an API key, /function/NAME included. Otherwise only /v1 asks, once a key has been made.
requireKey: false

# Write a line of JSON for each call to the providers' standard output.
accessLog: false

tls:
  # A Secret of the type kubernetes.io/tls, such as cert-manager writes. The Service's port then takes only HTTPS.
  # A renewed certificate is used without a restart.
  existingSecret: ""

# The origins whose pages may call /v1 and /function, such as https://chat.example.com, or "*" for any.
corsOrigins: []

service:
  type: ClusterIP
  port: 8080
  annotations: {}

provider:
  # All of them carry calls, and one leads.
  replicas: 2
  # How long a provider that is stopped has to finish its calls. Make it longer than your longest.
  terminationGracePeriodSeconds: 900
  # More flags for "faas-slice serve", such as --max-replicas=200.
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Lets a node drain evict one provider at a time.
  disruptionBudget: true

gpus:
  # Simulate these GPUs on each labelled node in place of real ones, such as 2x16Gi.
  simulate: ""
  # The RuntimeClass of NVIDIA's container toolkit. Leave it empty where that is the default runtime,
  # and under the GPU Operator's NRI plugin.
  runtimeClassName: nvidia
  nodeSelector:
    faas-slice/gpu: "true"
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists}
  devicePluginDir: /var/lib/kubelet/device-plugins

# Host memory for parked replicas is reserved on each GPU node by pods that do nothing, and only as far as it is needed.
parking:
  # The most on each node, such as 64Gi or 25%. With 0, replicas are stopped in place of parking.
  # Empty is half of the node's allocatable memory, and no limit on simulated GPUs.
  memory: ""
  # The priority of those pods. Empty is a class of the chart's own, which any pod that needs the memory may preempt.
  priorityClassName: ""

# How the providers, and the pods that fetch weights, reach the models that functions name.
weights:
  # A mirror of Hugging Face, as in HF_ENDPOINT. A function's own HF_ENDPOINT wins.
  hubEndpoint: ""
  # An HTTP proxy, such as http://proxy.example.com:3128. Whoever can read pods in a function's namespace sees it.
  proxy: ""
  # The hosts, domains and networks that are reached without the proxy, as in NO_PROXY.
  noProxy: []

agent:
  # The limit leaves room for "faas-slice doctor" in its pod.
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 2Gi}

mps:
  # No limit: an MPS server grows with its clients, and its end is theirs.
  resources:
    requests: {cpu: 10m, memory: 256Mi}

# Needs the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
  # How Prometheus checks the certificate of tls.existingSecret, as a ServiceMonitor's tlsConfig with ca and serverName.
  # Empty checks nothing, since Prometheus calls each pod by its IP address, and sends no password.
  tlsConfig: {}

# The alerts of monitoring/alerts.yaml. Needs the Prometheus Operator's CRDs.
prometheusRule:
  enabled: false
  labels: {}

# monitoring/dashboard.json in a ConfigMap, with the label that Grafana's sidecar looks for.
dashboard:
  enabled: false
  # Where the sidecar looks. Empty is the release's namespace.
  namespace: ""
  labels:
    grafana_dashboard: "1"

# Only providers may then reach the pods in functionNamespace that faas-slice made.
networkPolicy:
  enabled: false
  # Who may reach the API, calls and metrics, as a NetworkPolicy's "from". Empty is anyone. Functions always may.
  from: []
