// A libnvidia-ml with two cards, which answers what NVIDIA's container toolkit asks. A card's minor number is not its index.
#include <stdio.h>
#include <string.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6 };
typedef struct { unsigned index, minor; const char *uuid; } Card;
typedef struct { char legacyBusID[16]; unsigned domain, bus, device, deviceID, subsystemID; char busID[32]; } PCI;
static Card cards[] = {{0, 1, "GPU-aaaaaaaa-0000-4000-8000-000000000000"}, {1, 0, "GPU-bbbbbbbb-0000-4000-8000-000000000000"}};

int nvmlInit_v2(void) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }
const char *nvmlErrorString(int code) { return code == NOT_FOUND ? "Not Found" : "other"; }
int nvmlSystemGetDriverVersion(char *version, unsigned size) { snprintf(version, size, "580.1.2"); return SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return SUCCESS; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Card **card) { *card = &cards[index]; return SUCCESS; }
int nvmlDeviceGetHandleByUUID(const char *uuid, Card **card) {
  for (int i = 0; i < 2; i++) {
    if (strcmp(uuid, cards[i].uuid) == 0) {
      *card = &cards[i];
      return SUCCESS;
    }
  }
  return NOT_FOUND;
}
int nvmlDeviceGetUUID(Card *card, char *uuid, unsigned size) { snprintf(uuid, size, "%s", card->uuid); return SUCCESS; }
int nvmlDeviceGetName(Card *card, char *name, unsigned size) { snprintf(name, size, "NVIDIA H100"); return SUCCESS; }
int nvmlDeviceGetIndex(Card *card, unsigned *index) { *index = card->index; return SUCCESS; }
int nvmlDeviceGetMinorNumber(Card *card, unsigned *minor) { *minor = card->minor; return SUCCESS; }
int nvmlDeviceIsMigDeviceHandle(Card *card, unsigned *isMIG) { *isMIG = 0; return SUCCESS; }
int nvmlDeviceGetMigMode(Card *card, unsigned *now, unsigned *next) { return NOT_SUPPORTED; }
int nvmlDeviceGetMaxMigDeviceCount(Card *card, unsigned *count) { *count = 0; return SUCCESS; }
int nvmlDeviceGetPciInfo_v3(Card *card, PCI *pci) {
  snprintf(pci->busID, sizeof pci->busID, "0000FFFF:F%u:00.0", card->index);
  return SUCCESS;
}
