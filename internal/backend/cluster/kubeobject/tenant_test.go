package kubeobject_test

import (
	"maps"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func TestPodOnSeveralGPUsAsksForEachAndMayParkAll(t *testing.T) {
	deployed, err := function.Parse(types.FunctionDeployment{
		Service: "f", Namespace: "ns", Image: "f:1", Limits: &types.FunctionResources{Memory: "1Gi", NvidiaGPU: "2"},
		Annotations: &map[string]string{slice.KeyParkAfter: "5m", slice.KeyParkPath: "/sleep", slice.KeyWakePath: "/wake_up"},
	}, function.DefaultLimits())
	var object v1.SharePod
	if err != nil || kubeobject.Store(&object, deployed, deployed.InitialDesired()) != nil {
		t.Fatal(err)
	}
	f, err := kubeobject.Parse(&object, function.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	card := model.GPU{UUID: "GPU-a", Memory: 16 * slice.GiB, TotalMemory: 20 * slice.GiB}
	booking := model.Booking{
		GPUs: model.GPUList{"GPU-a", "GPU-b"}, Size: slice.Size{Compute: slice.Whole, Memory: card.Memory},
		Mode: slice.Temporal, Parkable: true, ParksByPath: true,
	}
	pod := f.NewPod(fleet.Start{Name: "f-1", GPU: card, Booking: &booking}, kubeobject.PodOptions{}, kubeobject.PodDependencies{})
	got := map[string]string{"booked": kubeobject.BookingOf(pod).GPUs.String()}
	for name, limit := range pod.Spec.Containers[0].Resources.Limits {
		got[string(name)] = limit.String()
	}
	for _, variable := range pod.Spec.Containers[0].Env {
		got[variable.Name] = variable.Value
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.EmptyDir != nil && volume.EmptyDir.SizeLimit != nil {
			got["shm"] = volume.EmptyDir.SizeLimit.String()
		}
	}
	for key, want := range map[string]string{
		"booked": "GPU-a,GPU-b", "faas-slice/gpu-a": "1", "faas-slice/gpu-b": "1", "nvidia.com/gpu": "", "memory": "33Gi", "shm": "2Gi",
		"CUDA_VISIBLE_DEVICES": "GPU-a,GPU-b", "NVIDIA_VISIBLE_DEVICES": "GPU-a,GPU-b", "CUDA_MPS_PIPE_DIRECTORY": "",
		"FAAS_SLICE_GPU_MEM_BYTES": "17179869184", "FAAS_SLICE_GPU_MEM_FRACTION": "0.75",
	} {
		if got[key] != want {
			t.Errorf("%s is %q, and not %q", key, got[key], want)
		}
	}
}

func TestAgentFindsAPodsParkingPathsAndReportsItsResidual(t *testing.T) {
	deployed, err := function.Parse(types.FunctionDeployment{Service: "f", Namespace: "ns", Image: "f:1", Annotations: &map[string]string{
		slice.KeyMemory: "2Gi", slice.KeyParkAfter: "5m", slice.KeyParkPath: " sleep?level=1", slice.KeyWakePath: "/wake_up", function.KeyPort: "8000",
	}}, function.DefaultLimits())
	var object v1.SharePod
	if err != nil || kubeobject.Store(&object, deployed, deployed.InitialDesired()) != nil {
		t.Fatal(err)
	}
	f, err := kubeobject.Parse(&object, function.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	card := model.GPU{UUID: "GPU-0a1b2c3d-0000-1111-2222-333344445555", Memory: 16 * slice.GiB, TotalMemory: 16 * slice.GiB}
	booking := model.Booking{
		GPUs: model.GPUList{card.UUID}, Size: slice.Size{Compute: 125, Memory: 2 * slice.GiB}, Mode: slice.Spatial, Parkable: true, ParksByPath: true,
	}
	pod := f.NewPod(fleet.Start{Name: "f-1", GPU: card, Booking: &booking}, kubeobject.PodOptions{}, kubeobject.PodDependencies{})
	parking := model.Parking{Residual: 300 * slice.MiB}.To(model.Parked, time.Now())
	maps.Copy(pod.Annotations, kubeobject.BookingAnnotations(fleet.Change{Booking: booking, Parking: parking}))
	pod.Status.PodIP = "2001:db8::1"
	kubeobject.TrimPod(pod)

	tenant := kubeobject.TenantOf(pod, v1.FunctionProfileSpec{}, card.Memory)
	want := model.ParkingServer{Address: "[2001:db8::1]:8000", ParkPath: "/sleep?level=1", WakePath: "/wake_up"}
	if tenant.Server != want || tenant.Parking.Residual != parking.Residual {
		t.Errorf("the tenant is %+v", tenant)
	}
	applied := model.Applied{Acknowledged: parking.Token(), Residual: parking.Residual}
	report := kubeobject.WithApplied(v1.PodReport{}, pod.UID, applied)
	if got := kubeobject.ReplicaOf(pod, f, report, kubeobject.Findings{}).Applied; got != applied {
		t.Errorf("the controller reads %+v", got)
	}
}
