// A libcuda with one process, 4242, for the test of our calls through purego.
#include <stdint.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, INVALID_VALUE = 1, NOT_INITIALIZED = 3, ILLEGAL_STATE = 401, SYSTEM_NOT_READY = 802 };
typedef struct { uint32_t timeoutMs; char reserved[60]; } Args;
static int initialized, state;

static int move(int pid, Args *args, uint32_t timeoutMs, int from, int to) {
  Args want = {.timeoutMs = timeoutMs};
  if (!initialized) return NOT_INITIALIZED;
  if (pid != 4242 || memcmp(args, &want, sizeof want)) return INVALID_VALUE;
  if (state != from) return ILLEGAL_STATE;
  state = to;
  return SUCCESS;
}

// While the file FABRIC_DOWN exists, cuInit fails, and goes on failing until the library is loaded afresh.
int cuInit(unsigned flags) {
#ifdef FABRIC_DOWN
  static int failed;
  if (failed |= !access(FABRIC_DOWN, F_OK)) return SYSTEM_NOT_READY;
#endif
  initialized = 1;
  return SUCCESS;
}
int cuGetErrorName(int code, const char **name) { *name = code == ILLEGAL_STATE ? "CUDA_ERROR_ILLEGAL_STATE" : NULL; return SUCCESS; }
#ifndef OLD
int cuCheckpointProcessGetState(int pid, int *into) { *into = state; return SUCCESS; }
int cuCheckpointProcessLock(int pid, Args *args) { return move(pid, args, 1500, 0, 1); }
int cuCheckpointProcessCheckpoint(int pid, Args *args) { return move(pid, args, 0, 1, 2); }
int cuCheckpointProcessRestore(int pid, Args *args) { return move(pid, args, 0, 2, 1); }
int cuCheckpointProcessUnlock(int pid, Args *args) { return move(pid, args, 0, 1, 0); }
#endif
