package suite

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

var gpuTests = tests{
	"CallWakesAllThatItsFunctionDependsOn":                      callWakesAllThatItsFunctionDependsOn,
	"ProfileIsMeasuredAppliedAndKeptUntilTheCodeChanges":        profileIsMeasuredAppliedAndKeptUntilTheCodeChanges,
	"ThirteenthFunctionRestartsNoneOfTwelve":                    thirteenthFunctionRestartsNoneOfTwelve,
	"ApplyTellsGivingWayFromHavingNoRoom":                       applyTellsGivingWayFromHavingNoRoom,
	"KilledProfileLeavesNoCopy":                                 killedProfileLeavesNoCopy,
	"PlanCountsWhatIsDeployedAndChangesNothing":                 planCountsWhatIsDeployedAndChangesNothing,
	"GateHoldsAReplicaToItsLimitAndIsResizedLive":               gateHoldsAReplicaToItsLimitAndIsResizedLive,
	"ReplicaThatOutgrowsItsGPUMovesAndLosesNoCall":              replicaThatOutgrowsItsGPUMovesAndLosesNoCall,
	"ReplicaOverItsMemoryIsRestarted":                           replicaOverItsMemoryIsRestarted,
	"ResponseWakesItsParkedReplicaBesideAnAwakeOne":             responseWakesItsParkedReplicaBesideAnAwakeOne,
	"ScrapedModelParksAndStaysParked":                           scrapedModelParksAndStaysParked,
	"SilentWebSocketGivesWayOnlyWhenItsRoomIsNeeded":            silentWebSocketGivesWayOnlyWhenItsRoomIsNeeded,
	"EngineParksItselfAndKeepsItsDevelopmentRoutesClosed":       engineParksItselfAndKeepsItsDevelopmentRoutesClosed,
	"CallersCannotReachParkPaths":                               callersCannotReachParkPaths,
	"ServersThatParkThemselvesTakeTurns":                        serversThatParkThemselvesTakeTurnsAndKeepTheirResidualBooked,
	"ServerWhosePathFailsIsStoppedAndLosesNoCall":               serverWhosePathFailsIsStoppedAndLosesNoCall,
	"ParkedServerThatWakesItselfIsReplaced":                     parkedServerThatWakesItselfIsReplaced,
	"ParkingThatFailsLosesNoCall":                               parkingThatFailsLosesNoCall,
	"IdleModelIsStoppedForACalledOne":                           idleModelIsStoppedForACalledOne,
	"CallRefusedForAPinnedModelNamesItAndIsForgotten":           callRefusedForAPinnedModelNamesItAndIsForgotten,
	"DeploysLeaveAModelInUseAlone":                              deploysLeaveAModelInUseAlone,
	"CallTakesTheRoomOfTheStreamThatEndsFirst":                  callTakesTheRoomOfTheStreamThatEndsFirst,
	"EveryProviderShowsAllCallsUseAndDecisions":                 everyProviderShowsAllCallsUseAndDecisions,
	"EachFailureHasItsOwnMessage":                               eachFailureHasItsOwnMessage,
	"SharedMemoryIsLargeAndPrivate":                             sharedMemoryIsLargeAndPrivate,
	"SecretVariableReachesTheReplicaAlone":                      secretVariableReachesTheReplicaAlone,
	"ConflictingSharingIsRefused":                               conflictingSharingIsRefused,
	"QuartersFillOneGPUAndShowTheirRates":                       quartersFillOneGPUAndShowTheirRates,
	"ReplicaWaitsUntilRoomAppears":                              replicaWaitsUntilRoomAppears,
	"TemporalReplicasGetNoMPS":                                  temporalReplicasGetNoMPS,
	"ReplicaOutsideMPSIsStopped":                                replicaOutsideMPSIsStopped,
	"MPSFaultRestartsAnIdleNeighbour":                           mpsFaultRestartsAnIdleNeighbour,
	"RefusalByMPSIsNoCrash":                                     refusalByMPSIsNoCrash,
	"ReplicaThatServesOffItsGPUIsFlagged":                       replicaThatServesOffItsGPUIsFlagged,
	"ScaleDownCutsAStreamOnlyOnceItsRoomIsNeeded":               scaleDownCutsAStreamOnlyOnceItsRoomIsNeeded,
	"DeletedFunctionFinishesItsCalls":                           deletedFunctionFinishesItsCalls,
	"UpdateOnFullGPUsKeepsItsRoom":                              updateOnFullGPUsKeepsItsRoom,
	"FailedVersionOnAFullGPUIsRolledBack":                       failedVersionOnAFullGPUIsRolledBack,
	"TagsKeepReplicasTogetherAndApart":                          tagsKeepReplicasTogetherAndApart,
	"IdleFunctionGivesItsSliceBackAndTakesItFromAnExtraReplica": idleFunctionGivesItsSliceBackAndTakesItFromAnExtraReplica,
}

func quartersFillOneGPUAndShowTheirRates(t *testing.T, p *harness.Provider) {
	const ours = "function_name=quarters.openfaas-fn"
	p.MustDeploy(t, p.Function("quarters", quarter, twoGi, minimum+"4", "max_inflight=1"))
	p.AwaitStatus(t, "quarters", "4 of 4 replicas ready", "simulated")
	env := p.Call(t, "quarters?sleep=20ms").Env
	for name, want := range map[string]string{
		"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": "25", "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT": "0=2048M", "FAAS_SLICE_GPU_MEM_BYTES": "2147483648",
	} {
		if env[name] != want {
			t.Errorf("%s is %q, and not %q", name, env[name], want)
		}
	}
	gpu := "gpu=" + env["CUDA_VISIBLE_DEVICES"]
	p.AwaitSum(t, 1, "faas_slice_gpu_booked_compute_ratio", gpu, "simulated=true")
	p.AwaitSum(t, 8<<30, "faas_slice_gpu_booked_memory_bytes", gpu)

	stop := p.Load(t, "quarters?sleep=20ms", 8)
	harness.Eventually(t, func() error {
		rates := p.Metric(t, "faas_slice_replica_rate", ours)
		for _, rate := range rates {
			if len(rates) != 4 || rate.Value <= 0 || rate.Value > 50 {
				return fmt.Errorf("the rates of four replicas that take 20 ms a call are %v", rates)
			}
		}
		return nil
	})
	stop()
	p.AwaitSum(t, 0, "faas_slice_replica_inflight", ours)
	p.AwaitSum(t, 4, "faas_slice_replica_state", ours)
	harness.Eventually(t, func() error {
		counted, answered := p.AwaitStatus(t, "quarters").InvocationCount, p.Metric(t, "faas_slice_replica_invocations_total", ours, "outcome=answered")
		if counted != harness.Sum(answered) {
			return fmt.Errorf("its status counts %v calls, and the metrics %v", counted, answered)
		}
		return nil
	})

	harness.Must(t, p.DeleteFunction(t.Context(), "quarters", ""))
	harness.Eventually(t, func() error {
		if strings.Contains(p.MetricsText(t), "quarters") {
			return errors.New("a deleted function still has series")
		}
		return nil
	})
}

func replicaWaitsUntilRoomAppears(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("hog", "kubeshare/gpu_request=75%", twoGi, minimum+"2"))
	p.AwaitReady(t, "hog", 2)
	p.MustDeploy(t, p.Function("half", "kubeshare/gpu_request=0.5", "kubeshare/gpu_mem=8Gi"))
	p.MustDeploy(t, p.Function("large", quarter, "kubeshare/gpu_mem=15Gi"))
	p.AwaitStatus(t, "half", "is waiting: needs 0.50 of a GPU and 8Gi; of 2 GPUs, 2 have too little compute (most free: 0.25)")
	p.AwaitStatus(t, "large", "2 have too little memory (most free: 14Gi)")
	p.AwaitSum(t, 1, "faas_slice_function_waiting_replicas", "function_name=half.openfaas-fn")
	p.AwaitSum(t, 2, "faas_slice_function_ready_replicas", "function_name=hog.openfaas-fn")
	if response := p.Do(t, http.MethodGet, "/function/half", ""); response.Status != 503 || !strings.Contains(response.Body, "too little compute") {
		t.Errorf("a call to the function that waits gave %+v", response)
	}

	harness.Must(t, p.DeleteFunction(t.Context(), "hog", ""))
	p.AwaitReady(t, "half", 1)
	p.AwaitReady(t, "large", 1)
}

func temporalReplicasGetNoMPS(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("side", quarter))
	p.MustDeploy(t, p.Function("turns", quarter, "kubeshare/gpu_limit=1"))
	side, turns := p.Call(t, "side").Env, p.Call(t, "turns").Env
	if gpu := turns["CUDA_VISIBLE_DEVICES"]; !strings.HasPrefix(gpu, "GPU-") || gpu == side["CUDA_VISIBLE_DEVICES"] {
		t.Errorf("the temporal replica is on %q, and the spatial one on %q", gpu, side["CUDA_VISIBLE_DEVICES"])
	}
	for name := range turns {
		if strings.HasPrefix(name, "CUDA_MPS_") {
			t.Errorf("the temporal replica has %s", name)
		}
	}
	p.AwaitReady(t, "turns", 1)

	p.MustDeploy(t, p.Function("third", "kubeshare/gpu_request=0.75", minimum+"2"))
	p.AwaitStatus(t, "third", "1 of 2", "1 is in temporal mode (to join, set faas-slice/sharing: temporal)")
}

func replicaOutsideMPSIsStopped(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("honest", quarter))
	honest := p.Call(t, "honest")
	stop := p.Load(t, "honest?sleep=10ms", 1)
	p.MustDeploy(t, p.Function("stray", quarter, "-stray"))
	p.AwaitStatus(t, "stray", "without joining MPS", honest.Env["CUDA_VISIBLE_DEVICES"])
	stop()
	if status := (*p.AwaitStatus(t, "honest").Annotations)["faas-slice/status"]; strings.Contains(status, "restart") {
		t.Errorf("the neighbour's status is %q", status)
	}
}

func deletedFunctionFinishesItsCalls(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("leaving", quarter))
	p.AwaitReady(t, "leaving", 1)
	answered := make(chan error, 1)
	go func() {
		_, err := p.TryCall(t.Context(), "leaving?sleep=4s")
		answered <- err
	}()
	p.AwaitSum(t, 1, "faas_slice_replica_inflight", "function_name=leaving.openfaas-fn")
	harness.Must(t, p.DeleteFunction(t.Context(), "leaving", ""))
	if response := p.Do(t, http.MethodGet, "/function/leaving", ""); response.Status != http.StatusNotFound {
		t.Errorf("a call after the delete gave %+v", response)
	}
	harness.Must(t, <-answered)
}

func updateOnFullGPUsKeepsItsRoom(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("older", whole))
	p.AwaitReady(t, "older", 1)
	p.MustDeploy(t, p.Function("full", whole))
	p.AwaitReady(t, "full", 1)
	harness.Must(t, p.ScaleFunction(t.Context(), "older", "", 2))
	p.AwaitStatus(t, "older", "1 of 2", "is waiting")

	stop := p.Load(t, "full?sleep=20ms", 2)
	p.MustUpdate(t, p.Function("full", whole, "VERSION=2"))
	harness.Eventually(t, func() error { return harness.Contains(p.Call(t, "full").Env["VERSION"], "2") })
	stop()
	p.AwaitStatus(t, "older", "1 of 2", "is waiting")
}
