version: "2"
run:
  build-tags: [browser, cluster, containers, dist, llama, models, monitoring, mps, toolkit]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    depguard:
      rules:
        kubernetes-clients:
          files:
            - "$all"
            - "!**/k8s/*.go"
            - "!**/internal/{kube,controller,agent,simulate,cli}/*.go"
            - "!**/test/**"
          deny:
            - {pkg: k8s.io/client-go, desc: only the cluster's own packages talk to Kubernetes}
            - {pkg: sigs.k8s.io/controller-runtime, desc: only the cluster's own packages talk to Kubernetes}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
