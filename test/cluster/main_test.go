//go:build cluster

// Package cluster_test installs the chart in a cluster with real kubelets and simulated GPUs. Run it with test.sh.
package cluster_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

var (
	tag   = os.Getenv("FAAS_SLICE_TEST_TAG")
	image = "localhost/testfn:" + tag
	nodes = []string{"node1", "node2"}
)

var readyPod = regexp.MustCompile(`1/1 +Running`)

func try(stdin, name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %v: %w: %s", name, args, err, &stderr)
	}
	return strings.TrimSpace(string(output)), err
}

func run(t testing.TB, stdin, name string, args ...string) string {
	t.Helper()
	output, err := try(stdin, name, args...)
	harness.Must(t, err)
	return output
}

// kubectl takes words with spaces between them, and works in the function namespace unless they name another.
func kubectl(t testing.TB, words string) string {
	t.Helper()
	return run(t, "", "kubectl", strings.Fields("-n openfaas-fn "+words)...)
}

// awaitOutput waits until kubectl prints all of the texts, with its columns one space apart.
func awaitOutput(t testing.TB, words string, texts ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		output, err := try("", "kubectl", strings.Fields("-n openfaas-fn "+words)...)
		if err != nil {
			return err
		}
		return harness.Contains(strings.Join(strings.Fields(output), " "), texts...)
	})
}

func apply(t *testing.T, manifest string) {
	t.Helper()
	run(t, manifest, "kubectl", "apply", "-f", "-")
	t.Cleanup(func() { run(t, manifest, "kubectl", "delete", "--ignore-not-found", "-f", "-") })
}

// install installs or upgrades the chart, and connects to the provider through its Service.
func install(t testing.TB, values ...string) *harness.Provider {
	t.Helper()
	args := strings.Fields("upgrade --install faas-slice ../../chart/faas-slice --namespace faas-slice --create-namespace")
	for _, value := range append([]string{
		"image.repository=faas-slice.test/faas-slice", "image.tag=" + tag, "gpus.simulate=1x16Gi",
		"provider.extraArgs={--no-replica-timeout=2s," + harness.FixedCounts + "}",
	}, values...) {
		args = append(args, "--set", value)
	}
	run(t, "", "helm", args...)
	awaitProvider(t)
	password, err := base64.StdEncoding.DecodeString(kubectl(t, "-n faas-slice get secret basic-auth -o jsonpath={.data.basic-auth-password}"))
	harness.Must(t, err)
	p := harness.Connect("http://"+kubectl(t, "-n faas-slice get service faas-slice -o jsonpath={.spec.clusterIP}")+":8080", string(password), image, "")
	urls := func(pods, port string) func() []string {
		return func() (urls []string) {
			for ip := range strings.FieldsSeq(kubectl(t, pods+" -o jsonpath={.items[*].status.podIP}")) {
				urls = append(urls, "http://"+ip+port)
			}
			return urls
		}
	}
	p.Specs = func(name string) string {
		return kubectl(t, "get sharepod "+name+" -o yaml") + kubectl(t, "get pods -o yaml -l faas_function="+name)
	}
	p.Binary = os.Getenv("FAAS_SLICE_TEST_BINARY")
	p.Routers, p.Agents = urls(providers, ":8080"), urls("-n faas-slice get pods "+agents, ":8083")
	harness.Eventually(t, func() error {
		_, err := harness.Send(p.Request(t, http.MethodGet, "/healthz", ""))
		return err
	})
	return p
}

const providers = "-n faas-slice get pods -l app.kubernetes.io/component=provider"

// awaitProvider waits until the two providers that are left are the newest, and ready.
func awaitProvider(t testing.TB) {
	t.Helper()
	kubectl(t, "-n faas-slice rollout status deployment/faas-slice --timeout 90s")
	harness.Eventually(t, func() error {
		if pods := kubectl(t, providers+" --no-headers"); strings.Count(pods, "\n") != 1 || len(readyPod.FindAllString(pods, -1)) != 2 {
			return fmt.Errorf("the providers are %q", pods)
		}
		return nil
	})
}

// With -short, only these tests of the shared suite and of this package run. They are quick, they touch each part of
// the chart, and they need none of metrics-server, kwok and Prometheus.
var (
	shortSuite = []string{
		"FunctionReadsBackAsDeployed", "CallArrivesAsSent", "ScalesToZeroAndBack", "RedeployRollsAndALiveKeyDoesNot",
		"SecretsReachReplicasAndNobodyElse", "CPUFunctionSeesNoGPUAndNoExpansion",
		"QuartersFillOneGPUAndShowTheirRates", "GateHoldsAReplicaToItsLimitAndIsResizedLive",
	}
	shortPass = []string{
		"DeletedPodIsDrainedAndLeavesMPSFirst", "RolesGrantNoMoreThanIsNeeded", "PodSpecsUIDGetsAHome", "PlainManifestsApply",
	}
)

func TestCluster(t *testing.T) {
	// A kept cluster may hold the last run's release.
	for _, words := range []string{
		"delete sharepods --all -A", "label nodes --all faas-slice/gpu-",
		"-n faas-slice delete pods -l app.kubernetes.io/component=agent", "delete gpunodes --all", deleteAllKeys,
	} {
		_, _ = try("", "kubectl", strings.Fields(words)...)
	}
	p := install(t)

	if !t.Run("AskWaitsUntilAGPUIsKnown", func(t *testing.T) { askWaitsUntilAGPUIsKnown(t, p) }) {
		return
	}
	p.AwaitEmpty(t)
	t.Run("Suite", func(t *testing.T) {
		if testing.Short() {
			suite.RunOnly(t, p, shortSuite...)
		} else {
			suite.Run(t, p)
		}
	})
	for _, test := range []struct {
		name string
		run  func(*testing.T, *harness.Provider)
	}{
		{"KubectlAppliesScalesAndGets", kubectlAppliesScalesAndGets},
		{"BadSharePodDisturbsNoOther", badSharePodDisturbsNoOther},
		{"OlderSharePodHoldsAModelsName", olderSharePodHoldsAModelsName},
		{"PrometheusScrapesRates", prometheusScrapesRates},
		{"DeletedPodIsDrainedAndLeavesMPSFirst", deletedPodIsDrainedAndLeavesMPSFirst},
		{"ContainerWaitsForTheMPSDaemon", containerWaitsForTheMPSDaemon},
		{"SpatialReplicasRestartWithTheirMPS", spatialReplicasRestartWithTheirMPS},
		{"ReplicasLeaveAnUnhealthyGPU", replicasLeaveAnUnhealthyGPU},
		{"AgentLeavesTheCardsToTheOperatorsPlugin", agentLeavesTheCardsToTheOperatorsPlugin},
		{"AllLeaveANodeForADriverUpgradeAndReturn", allLeaveANodeForADriverUpgradeAndReturn},
		{"UnbindablePodTriesAnotherNode", unbindablePodTriesAnotherNode},
		{"StalledCreateDelaysNoWakeAndNoDrain", stalledCreateDelaysNoWakeAndNoDrain},
		{"VolumeThatCannotBeMountedIsNamed", volumeThatCannotBeMountedIsNamed},
		{"ClaimsHoldWeightsAndCacheAndPickTheNode", claimsHoldWeightsAndCacheAndPickTheNode},
		{"WeightsAreFetchedToAClaim", weightsAreFetchedToAClaim},
		{"PrivateImagesArePulled", privateImagesArePulled},
		{"OriginsManifestsApplyUnchanged", originsManifestsApplyUnchanged},
		{"SimulatedFleetIsPlacedAndNeverDialled", simulatedFleetIsPlacedAndNeverDialled},
		{"RealHPAScalesABusyFunction", realHPAScalesABusyFunction},
		{"OthersHPAsAreAdoptedOrRespected", othersHPAsAreAdoptedOrRespected},
		{"BurstOverTwoRoutersScalesAsOne", burstOverTwoRoutersScalesAsOne},
		{"KubectlsCountIsRespected", kubectlsCountIsRespected},
		{"ResizeReachesOnlyTheNodesThatRunTheFunction", resizeReachesOnlyTheNodesThatRunTheFunction},
		{"PodsMemoryLimitCoversItsParkedSize", podsMemoryLimitCoversItsParkedSize},
		{"ParkingKeepsWithinItsReservation", parkingKeepsWithinItsReservation},
		{"FunctionGroupShowsItsOrderAndKeepsMembersTogether", functionGroupShowsItsOrderAndKeepsMembersTogether},
		{"ProfileKeepsAllThatASharePodsUserWrote", profileKeepsAllThatASharePodsUserWrote},
		{"DoctorRunsInTheAgentsPod", doctorRunsInTheAgentsPod},
		{"KilledAgentsSuccessorReleasesWhatItHeld", killedAgentsSuccessorReleasesWhatItHeld},
		{"FiveModelsShareOneGPUThroughAnAgentsRestart", fiveModelsShareOneGPUThroughAnAgentsRestart},
		{"PasswordReachesTheProvidersInTurn", passwordReachesTheProvidersInTurn},
		{"SuiteWithKeys", suiteWithKeys},
		{"NoCallIsLost", noCallIsLost},
		{"KilledLeadersOverbookNothing", killedLeadersOverbookNothing},
		{"ReplicasTakeSeveralGPUs", replicasTakeSeveralGPUs},
		{"BadValuesFailAndOptionalObjectsAreValid", badValuesFailAndOptionalObjectsAreValid},
		{"RolesGrantNoMoreThanIsNeeded", rolesGrantNoMoreThanIsNeeded},
		{"OneNamespaceIsAllThatItMayHave", oneNamespaceIsAllThatItMayHave},
		{"ChartServesTLSAndTakesARenewal", chartServesTLSAndTakesARenewal},
		{"UpgradeKeepsReplicasAndAddsNamespaces", upgradeKeepsReplicasAndAddsNamespaces},
		{"NamespacesAreManagedThroughTheAPI", suite.Namespaces},
		{"WeightsComeThroughTheChartsProxyToAnyNamespace", weightsComeThroughTheChartsProxyToAnyNamespace},
		{"PodsGetTheirIdentityAndNode", podsGetTheirIdentityAndNode},
		{"PodSpecsUIDGetsAHome", podSpecsUIDGetsAHome},
		{"MissingRuntimeClassIsNamed", missingRuntimeClassIsNamed},
		{"BehindAGatewayAsNonRoot", behindAGatewayAsNonRoot},
		{"PlainManifestsApply", plainManifestsApply},
		{"UninstallKeepsSharePods", uninstallKeepsSharePods},
		{"ReplicasLeaveALostNodeAndItReturns", replicasLeaveALostNodeAndItReturns},
	} {
		if testing.Short() && !slices.Contains(shortPass, test.name) {
			continue
		}
		t.Run(test.name, func(t *testing.T) { test.run(t, p) })
		p.AwaitEmpty(t)
	}
}
