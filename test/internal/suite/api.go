package suite

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

var cpuTests = tests{
	"ScalesUpUnderLoadAndBackDown":             scalesUpUnderLoadAndBackDown,
	"CountSetByHandIsAFloor":                   countSetByHandIsAFloor,
	"BadScalingLabelsAreRefused":               badScalingLabelsAreRefused,
	"YAMLThatExpandsIsRefused":                 yamlThatExpandsIsRefused,
	"ScalesByCPU":                              scalesByCPU,
	"AllOfSystemNeedsThePassword":              allOfSystemNeedsThePassword,
	"InfoNamesTheProvider":                     infoNamesTheProvider,
	"FunctionReadsBackAsDeployed":              functionReadsBackAsDeployed,
	"WhatIsMissingIs404":                       whatIsMissingIs404,
	"BadInputIs400AndChangesNothing":           badInputIs400AndChangesNothing,
	"ProvidersKeepMaxInflightTogether":         providersKeepMaxInflightTogether,
	"ConversationStaysOnItsReplica":            conversationStaysOnItsReplica,
	"ModelsNameFindsAndWakesItsFunction":       modelsNameFindsAndWakesItsFunction,
	"CallArrivesAsSent":                        callArrivesAsSent,
	"CallWaitsForAStartingReplica":             callWaitsForAStartingReplica,
	"ScalesToZeroAndBack":                      scalesToZeroAndBack,
	"RedeployRollsAndALiveKeyDoesNot":          redeployRollsAndALiveKeyDoesNot,
	"CrashIsNamedAndOldVersionServes":          crashIsNamedAndOldVersionServes,
	"CrashedReplicaRestarts":                   crashedReplicaRestarts,
	"CPUFunctionSeesNoGPUAndNoExpansion":       cpuFunctionSeesNoGPUAndNoExpansion,
	"ApplyNamesKeysAndWaitsForTheNewVersion":   applyNamesKeysAndWaitsForTheNewVersion,
	"DeployThroughFaasCLIKeepsItsMeaning":      deployThroughFaasCLIKeepsItsMeaning,
	"PruneRemovesOnlyWhatItsStackApplied":      pruneRemovesOnlyWhatItsStackApplied,
	"StackWithAnInvalidFunctionChangesNothing": stackWithAnInvalidFunctionChangesNothing,
	"ApplySwapsNamesAndTurnsADependencyRound":  applySwapsNamesAndTurnsADependencyRound,
	"ProcessExpandsVariablesAsACommandDoes":    processExpandsVariablesAsACommandDoes,
	"BodiesStreamBothWays":                     bodiesStreamBothWays,
	"PassivePathLetsAFunctionScaleToZero":      passivePathLetsAFunctionScaleToZero,
	"WebSocketsWork":                           webSocketsWork,
	"FullWatchdogIsWaitedFor":                  fullWatchdogIsWaitedFor,
	"StandaloneDoesTheGatewaysPart":            standaloneDoesTheGatewaysPart,
	"CrossSiteWriteIsRefused":                  crossSiteWriteIsRefused,
	"SecretsReachReplicasAndNobodyElse":        secretsReachReplicasAndNobodyElse,
	"LogsAreFilteredAndFollowed":               logsAreFilteredAndFollowed,
	"UnhealthyReplicaIsRestarted":              unhealthyReplicaIsRestarted,
	"HungReplicaIsRestartedAndASlowOneIsNot":   hungReplicaIsRestartedAndASlowOneIsNot,
	"ReplicaThatClosesItsPortIsRestarted":      replicaThatClosesItsPortIsRestarted,
	"CallerWithoutThePasswordSeesNoOutput":     callerWithoutThePasswordSeesNoOutput,
	"NameThatIsTooLongIsRefusedInEveryVerb":    nameThatIsTooLongIsRefusedInEveryVerb,
	"CountLoweredByHandCutsAStreamAtTheLimit":  countLoweredByHandCutsAStreamAtTheLimit,
	"WhatIsNotHonouredIsNamed":                 whatIsNotHonouredIsNamed,
	"ContainerKeepsItsConventions":             containerKeepsItsConventions,
	"GroupFollowsItsMembersAndRefusesACycle":   groupFollowsItsMembersAndRefusesACycle,
	"StockImageGetsItsPortCommandAndArguments": stockImageGetsItsPortCommandAndArguments,
	"BadServerKeysAre400AndNamed":              badServerKeysAre400AndNamed,
	"SlowStartIsTimedAndWaitedFor":             slowStartIsTimedAndWaitedFor,
	"UsageIsMeasured":                          usageIsMeasured,
}

func allOfSystemNeedsThePassword(t *testing.T, p *harness.Provider) {
	for _, route := range []string{
		"GET /system/functions", "POST /system/functions", "PUT /system/functions", "DELETE /system/functions",
		"GET /system/function/a", "POST /system/scale-function/a", "GET /system/info", "GET /system/namespaces", "GET /system/unknown",
		"GET /system/logs", "GET /system/secrets", "PUT /system/secrets", "POST /system/namespace/", "DELETE /system/namespace/a",
		"GET /system/fleet", "PUT /system/groups", "POST /system/function/a/copies",
	} {
		method, path, _ := strings.Cut(route, " ")
		request := p.Request(t, method, path, "{}")
		request.SetBasicAuth("admin", "wrong")
		response, err := harness.Send(request)
		if err != nil || response.Status != http.StatusUnauthorized || response.Header.Get("WWW-Authenticate") == "" {
			t.Errorf("%s with a wrong password: %+v, %v", route, response, err)
		}
	}
	for _, path := range []string{"/healthz", "/metrics"} {
		request := p.Request(t, http.MethodGet, path, "")
		request.Header.Del("Authorization")
		if response, err := harness.Send(request); err != nil || response.Status != http.StatusOK {
			t.Errorf("%s without a password: %d, %v", path, response.Status, err)
		}
	}
}

func infoNamesTheProvider(t *testing.T, p *harness.Provider) {
	info, err := p.GetInfo(t.Context())
	harness.Must(t, err)
	if info.Provider.Provider != "faas-slice" || info.Provider.Orchestration == "" || info.Provider.Version.SHA == "" || info.Version.Release == "" {
		t.Errorf("info is %+v", info)
	}
}

func functionReadsBackAsDeployed(t *testing.T, p *harness.Provider) {
	d := p.Function("mirror", minimum+"2", "example.com/note=<b>$(HOME)</b> é", "PRICE=$$5 $(PATH)", "faas-slice/status=forged")
	d.Limits, d.Requests = &types.FunctionResources{CPU: "0.5", Memory: "0.25Gi"}, &types.FunctionResources{CPU: "0.01"}
	d.Constraints, d.ReadOnlyRootFilesystem = []string{"kubernetes.io/os == linux"}, true
	p.MustDeploy(t, d)
	if status, _ := p.Deploy(t.Context(), d); status != http.StatusConflict {
		t.Errorf("a second POST gave %d", status)
	}
	first, err := p.GetFunction(t.Context(), "mirror", "")
	if err != nil || first.Replicas != 2 {
		t.Fatalf("straight after the deploy: %+v, %v", first, err)
	}

	got := p.AwaitStatus(t, "mirror", "2 of 2 replicas ready")
	(*d.Labels)["faas_function"] = "mirror"
	(*d.Annotations)["faas-slice/status"] = (*got.Annotations)["faas-slice/status"]
	want := types.FunctionStatus{
		Name: "mirror", Namespace: "openfaas-fn", Image: d.Image, EnvProcess: d.EnvProcess, EnvVars: d.EnvVars, Labels: d.Labels,
		Annotations: d.Annotations, Limits: d.Limits, Requests: d.Requests, Constraints: d.Constraints, ReadOnlyRootFilesystem: true,
		Replicas: 2, AvailableReplicas: 2, CreatedAt: first.CreatedAt,
	}
	if diff := cmp.Diff(want, got); diff != "" || got.CreatedAt.IsZero() {
		t.Errorf("created at %s; -want +got:\n%s", got.CreatedAt, diff)
	}
	harness.Must(t, harness.Contains(p.Do(t, http.MethodGet, "/system/functions", "").Body, `"name":"mirror"`))
}

func whatIsMissingIs404(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("present"))
	body := func(namespace string) string {
		d := p.Function("absent")
		d.Namespace = namespace
		data, _ := json.Marshal(d)
		return string(data)
	}
	for _, c := range []struct{ method, path, body, names string }{
		{"GET", "/system/function/absent", "", "absent"},
		{"PUT", "/system/functions", body(""), "absent"},
		{"DELETE", "/system/functions", `{"functionName": "absent"}`, "absent"},
		{"POST", "/system/scale-function/absent", `{"replicas": 1}`, "absent"},
		{"POST", "/function/absent", "", "absent"},
		{"GET", "/system/logs?name=absent", "", "absent"},
		{"PUT", "/system/secrets", `{"name": "absent", "value": "x"}`, "absent"},
		{"DELETE", "/system/secrets", `{"name": "absent"}`, "absent"},
		{"GET", "/system/secrets?namespace=kube-system", "", "kube-system"},
		{"GET", "/system/namespace/default", "", "default"},
		{"PUT", "/system/namespace/default", "{}", "default"},
		{"DELETE", "/system/namespace/kube-system", "", "kube-system"},
		{"POST", "/system/functions", body("kube-system"), "kube-system"},
		{"POST", "/system/functions?namespace=default", body(""), "default"},
		{"GET", "/system/functions?namespace=../..", "", "namespace"},
		{"GET", "/system/function/present?namespace=default", "", "default"},
		{"DELETE", "/system/functions?namespace=default", `{"functionName": "present"}`, "default"},
		{"POST", "/function/present.default", "", "default"},
		{"POST", "/function/present.kube-system", "", "kube-system"},
	} {
		response := p.Do(t, c.method, c.path, c.body)
		if response.Status != http.StatusNotFound || !strings.Contains(response.Body, c.names) || !isPlain(response) {
			t.Errorf("%s %s: %+v", c.method, c.path, response)
		}
	}
}

func isPlain(r harness.Response) bool {
	return strings.HasPrefix(r.Header.Get("Content-Type"), "text/plain")
}

func badInputIs400AndChangesNothing(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("steady"))
	p.AwaitReady(t, "steady", 1)
	before := p.Do(t, http.MethodGet, "/system/function/steady", "").Body
	with := func(name string, settings ...string) string {
		data, _ := json.Marshal(p.Function(name, settings...))
		return string(data)
	}
	refused := func(method, path, body string, status int, names ...string) {
		t.Helper()
		response := p.Do(t, method, path, body)
		if err := harness.Contains(response.Body, names...); err != nil || response.Status != status || !isPlain(response) {
			t.Errorf("%s %.100s: %d, %v", method, body, response.Status, err)
		}
	}
	for body, names := range map[string][]string{
		"":                      {"body"},
		"[]":                    {"body"},
		`{"service": "steady"`:  {"body"},
		`{"service": "steady"}`: {"image"},
		`{"envVars": {"a": 1}}`: {"envVars: a", "string"},
		`{"service": "steady", "anotations": {}}`:                {"anotations", "write annotations"},
		with("../steady"):                                        {"service", "lower-case"},
		with("steady", minimum+"1001"):                           {"com.openfaas.scale.min", "--max-replicas"},
		with("steady", "max_inflight=many"):                      {"max_inflight"},
		with("steady", "kubeshare/gpu_men=1G"):                   {"gpu_men", "kubeshare/gpu_mem"},
		with("steady", "kubeshare/gpu_request=25"):               {"kubeshare/gpu_request", "25%"},
		with("steady", quarter, "kubeshare/gpu_mem=17Gi"):        {"could ever hold", "16Gi", "kubeshare/gpu_mem"},
		with("steady", quarter, "faas-slice/gpu-model=H100"):     {"could ever hold", "faas-slice/gpu-model"},
		with("steady", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=1000"): {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"},
	} {
		refused(http.MethodPut, "/system/functions", body, http.StatusBadRequest, names...)
		refused(http.MethodPost, "/system/functions", strings.ReplaceAll(body, "steady", "never"), http.StatusBadRequest, names...)
	}
	for _, body := range []string{`{}`, `{"replicas": -1}`, `{"replicas": "2"}`, `{"replicas": 1001}`} {
		refused(http.MethodPost, "/system/scale-function/steady", body, http.StatusBadRequest, "replicas")
	}
	refused(http.MethodPost, "/system/scale-function/steady", `{"serviceName": "other", "replicas": 0}`, http.StatusBadRequest, "serviceName")
	for _, query := range []string{"name=../x", "name=steady&tail=all", "name=steady&since=today", "name=steady&follow=maybe"} {
		field, _, _ := strings.Cut(strings.TrimPrefix(query, "name=steady&"), "=")
		refused(http.MethodGet, "/system/logs?"+query, "", http.StatusBadRequest, field)
	}
	refused(http.MethodPost, "/system/secrets", `{"name": "../basic-auth-password", "value": "x"}`, http.StatusBadRequest, "name")
	refused(http.MethodPost, "/system/secrets", `{"name": "empty"}`, http.StatusBadRequest, "value")
	refused(http.MethodPost, "/system/namespace/", `{"name": "../up"}`, http.StatusBadRequest, "name")
	refused(http.MethodDelete, "/system/namespace/openfaas-fn", "", http.StatusBadRequest, "default namespace")
	refused(http.MethodDelete, "/system/functions", `{}`, http.StatusBadRequest, "functionName")
	refused(http.MethodGet, "/system/function/never", "", http.StatusNotFound)
	if after := p.Do(t, http.MethodGet, "/system/function/steady", "").Body; after != before {
		t.Errorf("the function changed from %s to %s", before, after)
	}
}
