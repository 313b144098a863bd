// This stands in for both of the driver's libraries. It fills NVML's structures as NVIDIA's header lays them out,
// and it lacks most calls, as an old driver does.
#include <nvml.h>

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device) { return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  *memory = (nvmlMemory_v2_t){.total = 80ULL << 30, .reserved = 1, .free = 2, .used = 3};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned int *count, nvmlProcessInfo_t *infos) {
  infos[0] = (nvmlProcessInfo_t){.pid = 7, .usedGpuMemory = 8};
  infos[1] = (nvmlProcessInfo_t){.pid = 9, .usedGpuMemory = 10};
  *count = 2;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device, nvmlProcessUtilizationSample_t *samples,
                                             unsigned int *count, unsigned long long since) {
  samples[0] = (nvmlProcessUtilizationSample_t){.pid = 7, .timeStamp = 1, .smUtil = 65, .decUtil = 4};
  *count = 1;
  return NVML_SUCCESS;
}

int cuCheckpointProcessLock(int pid, unsigned int *timeout_ms) { return pid == 7 && *timeout_ms > 0 ? 801 : 1; }
