/* A GPU's current clock, which the driver does not give and NVML does. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/library.h"
#include "device/cuda/state.h"

typedef struct {
    int (*start)(void);
    int (*find_device)(const char *pci_address, void **device);
    int (*read_clock)(void *device, int clock, unsigned *mhz);
} Nvml;

static Nvml nvml;
static bool is_started;

static void start_nvml(void) {
    static const LibrarySymbol symbols[] = {{"nvmlInit_v2", offsetof(Nvml, start)},
                                            {"nvmlDeviceGetHandleByPciBusId_v2", offsetof(Nvml, find_device)},
                                            {"nvmlDeviceGetClockInfo", offsetof(Nvml, read_clock)}};
    const char *name = "libnvidia-ml.so.1";
    Error ignored;
    if (library_load("NVML", (Strings){&name, 1}, symbols, COUNT(symbols), &nvml, &ignored))
        is_started = nvml.start() == 0;
}

unsigned cuda_current_clock_mhz(Device *device) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_nvml);
    if (!is_started)
        return 0;

    /* NVML numbers the GPUs in its own way, so the GPU is found by its PCI address. */
    char address[sizeof device->info.identity + 2];
    snprintf(address, sizeof address, "%s.0", device->info.identity + strlen("pci-"));

    void *handle;
    unsigned mhz = 0;
    if (nvml.find_device(address, &handle) == 0)
        nvml.read_clock(handle, NVML_CLOCK_SM, &mhz);
    return mhz;
}
