// A libcuda with one card of 132 SMs. It refuses a call whose arguments, order or thread are wrong, obeys MPS's
// variables, and waits while the simulated checkpoint calls hold the process. BREAK names what it does wrong.
// With -DHEADER it takes its types from NVIDIA's cuda.h, so that the compiler compares the signatures.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#ifdef HEADER
#include <cuda.h>
#else
typedef enum {
  CUDA_SUCCESS = 0, CUDA_ERROR_INVALID_VALUE = 1, CUDA_ERROR_OUT_OF_MEMORY = 2, CUDA_ERROR_NOT_INITIALIZED = 3,
  CUDA_ERROR_INVALID_CONTEXT = 201, CUDA_ERROR_JIT_COMPILER_NOT_FOUND = 221,
} CUresult;
typedef enum { CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16 } CUdevice_attribute;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef void *CUcontext, *CUmodule, *CUfunction, *CUstream;
#endif

// Handles and addresses need all 64 bits.
#define CONTEXT ((void *)0x7100000001)
#define MODULE ((void *)0x7100000002)
#define KERNEL ((void *)0x7100000003)
#define DATA 0x7200000000ULL
#define WANT(condition) if (!(condition)) return CUDA_ERROR_INVALID_VALUE
#define ENTER if (!current) return CUDA_ERROR_INVALID_CONTEXT; await_gate()

static __thread int current;
static int initialized;
static char *data;
static size_t size, used = 500 << 20;

static int broken(const char *what) { return getenv("BREAK") && !strcmp(getenv("BREAK"), what); }
static int sms(void) {
  const char *percent = getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
  return percent && !broken("limits") ? 132 * atoi(percent) / 200 * 2 : 132;
}
static void await_gate(void) {
  struct rlimit state;
  while (!getrlimit(RLIMIT_RTTIME, &state) && state.rlim_cur != RLIM_INFINITY && (state.rlim_cur & 3)) usleep(1000);
}

CUresult cuGetErrorName(CUresult code, const char **name) {
  *name = code == CUDA_ERROR_JIT_COMPILER_NOT_FOUND ? "CUDA_ERROR_JIT_COMPILER_NOT_FOUND" : NULL;
  return CUDA_SUCCESS;
}
CUresult cuInit(unsigned flags) { WANT(flags == 0); initialized = 1; return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  if (!initialized) return CUDA_ERROR_NOT_INITIALIZED;
  WANT(ordinal == 0);
  *device = 7;
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  WANT(attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT && device == 7);
  *value = sms();
  return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { WANT(device == 7); *context = CONTEXT; return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { WANT(context == CONTEXT); current = 1; return CUDA_SUCCESS; }
CUresult cuCtxSynchronize(void) { ENTER; return CUDA_SUCCESS; }
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  ENTER;
  if (broken("compiler")) return CUDA_ERROR_JIT_COMPILER_NOT_FOUND;
  WANT(strstr(image, ".entry mix(.param .u64 words, .param .u32 rounds)") && !strcmp(strrchr(image, '}'), "}\n"));
  *module = MODULE;
  return CUDA_SUCCESS;
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  ENTER;
  WANT(module == MODULE && !strcmp(name, "mix"));
  *function = KERNEL;
  return CUDA_SUCCESS;
}
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
  ENTER;
  const char *cap = getenv("CUDA_MPS_PINNED_DEVICE_MEM_LIMIT");
  if (cap && !broken("limits") && used + bytes > (size_t)atoi(cap + 2) << 20) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = data ? DATA + used : DATA;
  if (!data) data = calloc(size = bytes, 1);
  used += bytes;
  return CUDA_SUCCESS;
}
CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes) {
  ENTER;
  WANT(to >= DATA && to - DATA + bytes <= size);
  memcpy(data + (to - DATA), from, bytes);
  return CUDA_SUCCESS;
}
CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes) {
  ENTER;
  WANT(from >= DATA && from - DATA + bytes <= size);
  if (broken("memory")) data[size - 1]++;
  memcpy(to, data + (from - DATA), bytes);
  return CUDA_SUCCESS;
}

// It scrambles only the last words, and more of them the fewer SMs it has.
CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY,
                        unsigned blockZ, unsigned sharedBytes, CUstream stream, void **params, void **extra) {
  ENTER;
  WANT(function == KERNEL && gridY == 1 && gridZ == 1 && blockX <= 1024 && blockY == 1 && blockZ == 1);
  WANT((size_t)gridX * blockX * 4 == size && !sharedBytes && !stream && !extra);
  WANT(*(CUdeviceptr *)params[0] == DATA && *(uint32_t *)params[1] == 1024);
  for (uint32_t *end = (uint32_t *)(data + size), *word = end - 13200 / sms(); word < end; word++)
    for (int round = 0; round < 1024; round++) *word = *word * 1664525 + 1013904223;
  return CUDA_SUCCESS;
}
