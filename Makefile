# build, demo and test need only Go, make and a C compiler. The other targets say what they add.

# go-nvml's headers warn of their own deprecations. One set of flags also lets all targets share Go's cache.
export CGO_CFLAGS := -O2 -g -Wno-deprecated-declarations
# The binary is stripped, so debug information would only slow the compiler.
export GOFLAGS += -trimpath -gcflags=all=-dwarf=false

.PHONY: build demo test test-all test-llama test-monitoring test-page soak bench bench-fleet bench-wake bench-page lint generate check-generated gpu-check gpu-check-build gpu-check-rehearsal

# Go reads the release and the commit from .git. Where that is no folder: make build RELEASE=v1.2.3 COMMIT=...
RELEASE :=
COMMIT :=
stamp := github.com/faas-slice/faas-slice/internal/sys/version

build:
	go build -buildvcs=auto -ldflags '-s -w -X $(stamp).givenRelease=$(RELEASE) -X $(stamp).givenCommit=$(COMMIT)' -o bin/faas-slice .

# Needs micromamba, with which scripts/with installs Helm and go-licenses.
.PHONY: dist test-dist
dist: build
	scripts/dist

demo: build
	bin/faas-slice demo $(ARGS)

# The slowest package is named first, so that the others run beside it.
test:
	go test -race -timeout 30m ./test/local ./...

# Needs root on Debian 12 with cgroup v1, and micromamba. It installs the rest: see docs/contributing.md.
# The cluster's tests mostly wait, so "make -j2 test-all" runs the others beside them.
test-all: test test-fresh-seed test-cluster test-mps test-toolkit test-llama test-models test-clients test-monitoring test-page test-dist test-containers gpu-check-rehearsal

# Runs the packages that have property tests with a new seed. To repeat a run: make test-fresh-seed SEED=12345
# rapid takes the seed 0 to mean a random one, hence the "+ 1".
.PHONY: test-fresh-seed
test-fresh-seed:
	@set -e; seed=$(or $(SEED),$$(($$(od -An -N4 -tu4 /dev/urandom) + 1))); \
		repeat="The property tests' seed is $$seed. To repeat them: make test-fresh-seed SEED=$$seed"; echo "$$repeat"; \
		imports=$$(go list -f '{{.ImportPath}} {{join .TestImports " "}} {{join .XTestImports " "}}' ./...); \
		go test -race $$(echo "$$imports" | awk '/ pgregory.net\/rapid( |$$)/ {print $$1}') -rapid.seed=$$seed || { echo "$$repeat"; exit 1; }

# Runs each fuzz test in turn. For a few of them, briefly: make fuzz FUZZ=plan FUZZTIME=10s
.PHONY: fuzz
fuzz:
	scripts/fuzz '$(or $(FUZZTIME),2m)' '$(or $(value FUZZ),.)' $(ARGS)

# Needs what test-all does. For a short pass: ARGS=-short
.PHONY: test-cluster
test-cluster:
	test/cluster/test.sh $(ARGS)

# The slow part of installing the test cluster, for those who want it done ahead.
.PHONY: cluster-programs
cluster-programs:
	test/cluster/rig/build.sh

# Needs micromamba, with which scripts/with installs llama.cpp.
test-llama:
	scripts/with llama go test -race -tags llama -count 1 ./test/llama

# Needs root on Debian 12. test/containers/test.sh runs one of the four. For a short pass: ARGS=-short
.PHONY: test-containers
test-containers:
	test/containers/test.sh docker root $(ARGS)
	test/containers/test.sh docker user $(ARGS)
	test/containers/test.sh podman root $(ARGS)
	test/containers/test.sh podman user $(ARGS)

# Needs micromamba, and installs espeak-ng with apt. It downloads four models from Hugging Face. For a short pass: ARGS=-short
.PHONY: test-models
test-models:
	scripts/debian espeak-ng
	scripts/with models go test -race -tags models -count 1 -timeout 30m ./test/models $(ARGS)

# Needs what test-models and test-page do, and unpacks Debian's nginx.
.PHONY: test-clients
test-clients:
	scripts/debian chromium fonts-liberation
	nginx=$$(scripts/unpack nginx nginx-common) && \
		scripts/with models go test -race -tags clients -count 1 -timeout 20m ./test/clients $(ARGS) -args -nginx "$$nginx"

# Needs micromamba for Prometheus and Helm, and Debian's apt for promtool.
test-monitoring:
	scripts/promtool test rules test/monitoring/testdata/alerts.yaml
	scripts/with prometheus scripts/with helm go test -race -tags monitoring -count 1 ./test/monitoring

# Needs Debian's apt, and no GPU. It unpacks NVIDIA's MPS of two drivers: bookworm has 535, and trixie 550.
.PHONY: test-mps
test-mps:
	old=$$(scripts/unpack --non-free bookworm nvidia-cuda-mps) && new=$$(scripts/unpack --non-free trixie nvidia-cuda-mps) && \
		go test -race -tags mps -count 1 ./test/mps -args -mps-535 "$$old" -mps-550 "$$new"

# Needs root. It builds NVIDIA's container toolkit with Go.
.PHONY: test-toolkit
test-toolkit:
	go test -tags toolkit -count 1 ./test/toolkit

# Installs Chromium with apt. To look at the page: make test-page ARGS=-screenshots=$PWD/bin
test-page:
	scripts/debian chromium fonts-liberation
	go test -race -tags browser -count 1 ./test/browser $(ARGS)

# Needs what dist does, and git. Its "go install" finds every module in the cache.
test-dist:
	go mod download
	go test -tags dist -count 1 ./test/dist

# Installs llama.cpp, Traefik, sglang-router, kube-apiserver, etcd, HAProxy and wrk, the last two with apt, and downloads
# SmolLM2 from Hugging Face. BENCH narrows it: make bench BENCH=Throughput, or BENCH=Batching/providers=2.
# TRACE names a trace in Mooncake's format for BENCH=Prefixes. ARGS=-length=3 makes the races of model servers that much longer.
bench:
	scripts/debian haproxy wrk
	go test -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x ./internal/traffic/routing ./internal/cli/plan ./internal/decide/autoscale ./internal/control
	PATH=$$PATH:/usr/sbin scripts/with sglang scripts/with etcd scripts/with cluster scripts/with models scripts/with traefik \
		go test -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 2h ./test/bench -conversations '$(abspath $(TRACE))' $(ARGS)

# Needs what test-all does, and 4 GiB of memory. FLEET_NODES makes it smaller: make bench-fleet FLEET_NODES=20 ARGS=--watch=5s
bench-fleet: build
	go build -ldflags '-s -w' -o bin/bench-fleet ./test/fleet
	test/fleet/bench.sh $(or $(FLEET_NODES),500) $(ARGS)

# Needs what test-all does. It times a wake in a cluster while another function's pod is slow to create.
bench-wake:
	test/cluster/test.sh -race=false -v -run '^$$' -bench Wake -benchtime 1x

# Needs what test-all does. It opens the page on a simulated fleet.
bench-page:
	scripts/debian chromium fonts-liberation
	CLUSTER_QPS=1000 test/cluster/test.sh -race=false -v -run '^$$' -bench Page -benchtime 1x

# Needs what test-all does. It soaks each back end in turn: make soak SOAK=3m SEED=2
# STARVE=2 adds two busy processes for each core, and FAULTS=disk keeps only the faults whose names match.
soak-flags = -v -timeout 0 -run TestSoak -soak $(or $(SOAK),10m) -seed $(or $(SEED),1) -starve $(or $(STARVE),0) -faults '$(FAULTS)'
.PHONY: soak-local soak-cluster
soak: soak-local soak-cluster
soak-local:
	go test -count 1 ./test/local $(soak-flags)
soak-cluster:
	test/cluster/test.sh $(soak-flags)

# Needs micromamba, with which scripts/with installs pinned tools into ~/.cache/faas-slice.
# Each checkout has its own golangci-lint cache. A shared one repeats findings under the path of the checkout that ran
# first. Once that checkout is deleted, its //nolint comments cannot be read, and the findings that they excuse come back.
lint: export GOLANGCI_LINT_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/faas-slice/golangci-lint$(CURDIR)
lint:
	go vet -tags browser,clients,cluster,containers,dist,llama,models,monitoring,mps,toolkit ./...
	scripts/with lint golangci-lint run
	scripts/with lint shellcheck -x .ci/run scripts/* $$(git ls-files '*.sh')
	scripts/with lint ruff check .
	scripts/with lint ruff format --check .
	scripts/with lint mypy
	cd internal/observe/ui && ../../../scripts/with web biome check --error-on-warnings
	scripts/with web tsc -p internal/observe/ui
	scripts/with lint actionlint
	scripts/licences check
	scripts/with helm helm lint --quiet chart/faas-slice

generate:
	scripts/generate

check-generated:
	scripts/generate --check

gpu-check-build: build
	CGO_ENABLED=0 go build -ldflags '-s -w' -o bin/gpu-check ./test/gpucheck

# Runs the binaries of gpu-check-build, so the machine with the GPU needs no Go.
gpu-check:
	@test -x bin/gpu-check || { echo 'bin/gpu-check is missing: run "make gpu-check-build" where there is Go, and copy bin/ here' >&2; exit 1; }
	bin/gpu-check --provider bin/faas-slice $(ARGS)

gpu-check-rehearsal: gpu-check-build
	scripts/with torch bin/gpu-check --provider bin/faas-slice --simulate-gpus 1x80Gi $(ARGS)
