version: "2"
run:
  build-tags: [browser, clients, cluster, containers, dist, llama, models, monitoring, mps, toolkit]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    depguard:
      rules:
        # The layers, from the top, are model, decide, control, traffic, gpu, weights, observe, backend, handlers with k8s, and cli.
        # Each rule denies the whole module, and then allows the layer itself, those above it, pkg and internal/sys.
        sys-and-pkg:
          files: ["${base-path}/internal/sys/**", "${base-path}/pkg/**", "!$test"]
          list-mode: lax
          deny: &module
            - pkg: github.com/faas-slice/faas-slice/
              desc: a layer imports only the layers above it, which .golangci.yml lists
          allow:
            - &pkg github.com/faas-slice/faas-slice/pkg
            - &sys github.com/faas-slice/faas-slice/internal/sys
        model:
          files: ["${base-path}/internal/model/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*pkg, *sys, &model github.com/faas-slice/faas-slice/internal/model]
        decide:
          files: ["${base-path}/internal/decide/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*pkg, *sys, *model, &decide github.com/faas-slice/faas-slice/internal/decide]
        control:
          files: ["${base-path}/internal/control/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*pkg, *sys, *model, *decide, &control github.com/faas-slice/faas-slice/internal/control]
        traffic:
          files: ["${base-path}/internal/traffic/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*pkg, *sys, *model, *decide, *control, &traffic github.com/faas-slice/faas-slice/internal/traffic]
        gpu:
          files: ["${base-path}/internal/gpu/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*pkg, *sys, *model, *decide, *control, *traffic, &gpu github.com/faas-slice/faas-slice/internal/gpu]
        weights:
          files: ["${base-path}/internal/weights/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*pkg, *sys, *model, *decide, &weights github.com/faas-slice/faas-slice/internal/weights]
        observe:
          files: ["${base-path}/internal/observe/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*pkg, *sys, *model, *decide, *control, *traffic, *gpu, &observe github.com/faas-slice/faas-slice/internal/observe]
        backend:
          files: ["${base-path}/internal/backend/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*pkg, *sys, *model, *decide, *control, *traffic, *gpu, *weights, *observe, &backend github.com/faas-slice/faas-slice/internal/backend]
        handlers-and-k8s:
          files: ["${base-path}/handlers/**", "${base-path}/k8s/**", "!$test"]
          list-mode: lax
          deny: *module
          allow: [*pkg, *sys, *model, *decide, *control, *traffic, *gpu, *weights, *observe, *backend]
        local-back-end:
          files: ["${base-path}/internal/backend/local/**", "!$test"]
          deny:
            - {pkg: github.com/faas-slice/faas-slice/internal/backend/cluster, desc: the back ends do not import each other}
        cluster-back-end:
          files: ["${base-path}/internal/backend/cluster/**", "!$test"]
          deny:
            - {pkg: github.com/faas-slice/faas-slice/internal/backend/local, desc: the back ends do not import each other}
        kubernetes-clients:
          files:
            - "$all"
            - "!${base-path}/k8s/*.go"
            - "!${base-path}/internal/backend/cluster/{kubeclient,controller,agent}/*.go"
            - "!${base-path}/internal/cli/*.go"
            - "!${base-path}/internal/cli/simulate/*.go"
            - "!${base-path}/test/**"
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
