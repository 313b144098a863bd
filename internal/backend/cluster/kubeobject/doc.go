// Package kubeobject translates between functions and the cluster's objects: SharePods, their pods and GPUNodes.
// It does no I/O, and lets the provider, the controller and the agent all read those objects in the same way.
//
// These files read and write a SharePod:
//
//   - sharepod.go validates a SharePod and parses it into a Function.
//   - deployment.go converts between an OpenFaaS deployment and a SharePod.
//   - amend.go applies an edit to a SharePod or to a copy of it.
//   - defaults.go stores and reads the defaults of an engine, in a SharePod that was written past the API.
//   - count.go stores the replica count.
//   - versions.go gives the wanted version and the last good version.
//   - status.go reads the status back, and failureoutput.go keeps a failed replica's last log lines in it.
//
// These files build a replica's pod:
//
//   - newpod.go assembles the pod, with its probes, its preStop hook and its slice.
//   - server.go adds the command, the variables and the model and cache folders.
//   - user.go adds the service account and the user.
//   - secrets.go adds secrets, and claims.go deals with PersistentVolumeClaims.
//   - pulls.go decides how the image is pulled, and pins its digest.
//   - parkingmemory.go raises the memory limit of a pod that can park.
//   - affinity.go says which nodes the pod may run on.
//
// These files read a pod:
//
//   - pod.go answers simple questions about a pod, and replica.go converts a pod to a replica.
//   - diagnosis.go and diagnosis_mps.go explain why a pod fails or is slow to start.
//   - shutdown.go has the steps by which a pod is drained and stopped.
//   - tenant.go has what the controller and the agent exchange about a pod's booking and parking.
//
// These files are about the weights that are fetched to a claim:
//
//   - weightsrecord.go has the claim's record of them, and weightsuse.go finds who uses them.
//   - weightspod.go builds the pods that fetch and remove them, and weightsstatus.go reads how those are doing.
//
// The rest cover one subject each:
//
//   - gpunode.go converts between GPUs and a GPUNode.
//   - gpuoperator.go has what is needed to run beside NVIDIA's GPU Operator.
//   - hpa.go builds and adopts HorizontalPodAutoscalers.
//   - namespace.go says which namespaces the provider serves.
//   - reservation.go builds the pods that reserve host memory for parking, and parkinglimit.go bounds that memory.
//   - simulated.go keeps simulated pods and nodes apart from real ones.
package kubeobject
