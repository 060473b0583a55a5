/* NVML's device is the runtime's Context. */
#include "nvml.h"

#include <string.h>
#include <strings.h>

#include "core/context.h"

static nvmlReturn_t copy_text(const char *text, char *buffer, unsigned length) {
    if (!buffer)
        return NVML_ERROR_INVALID_ARGUMENT;
    if (strlen(text) >= length)
        return NVML_ERROR_INSUFFICIENT_SIZE;

    memcpy(buffer, text, strlen(text) + 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount(unsigned *count) {
    if (!count)
        return NVML_ERROR_INVALID_ARGUMENT;
    return UNNOTED(cudaGetDeviceCount((int *)count)) ? NVML_ERROR_DRIVER_NOT_LOADED : NVML_SUCCESS;
}

nvmlReturn_t nvmlInit(void) {
    unsigned count;
    return nvmlDeviceGetCount(&count);
}

nvmlReturn_t nvmlShutdown(void) {
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result) {
    static const char *const meanings[] = {[NVML_SUCCESS] = "Success",
                                           [NVML_ERROR_UNINITIALIZED] = "Uninitialized",
                                           [NVML_ERROR_INVALID_ARGUMENT] = "Invalid Argument",
                                           [NVML_ERROR_NOT_SUPPORTED] = "Not Supported",
                                           [NVML_ERROR_NO_PERMISSION] = "Insufficient Permissions",
                                           [NVML_ERROR_NOT_FOUND] = "Not Found",
                                           [NVML_ERROR_INSUFFICIENT_SIZE] = "Insufficient Size",
                                           [NVML_ERROR_DRIVER_NOT_LOADED] = "Driver Not Loaded"};
    return (size_t)result < COUNT(meanings) && meanings[result] ? meanings[result] : "Unknown Error";
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *device) {
    Context *context;
    if (!device || UNNOTED(LOCKED(context_find((int)index, &context))))
        return NVML_ERROR_INVALID_ARGUMENT;

    *device = (nvmlDevice_t)context;
    return NVML_SUCCESS;
}

/* NVML writes the domain with eight digits and CUDA with four. */
static const char *without_leading_zeros(const char *address) {
    return address + strspn(address, "0");
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char *address, nvmlDevice_t *device) {
    if (!address)
        return NVML_ERROR_INVALID_ARGUMENT;

    char own[32];
    for (int index = 0; !UNNOTED(cudaDeviceGetPCIBusId(own, sizeof own, index)); index++)
        if (!strcasecmp(without_leading_zeros(own), without_leading_zeros(address)))
            return nvmlDeviceGetHandleByIndex(index, device);
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length) {
    nvmlDevice_t device;
    if (nvmlDeviceGetHandleByIndex(0, &device))
        return NVML_ERROR_DRIVER_NOT_LOADED;
    return copy_text(((Context *)device)->info.driver_version, version, length);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length) {
    return device ? copy_text(((Context *)device)->info.name, name, length) : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    const Context *context = (Context *)device;
    if (!context || !memory)
        return NVML_ERROR_INVALID_ARGUMENT;

    runtime_lock();
    memory->total = context->info.memory_bytes;
    memory->used = MIN(context->allocated_bytes, memory->total);
    memory->free = memory->total - memory->used;
    runtime_unlock(cudaSuccess);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *megahertz) {
    if (!device || type > NVML_CLOCK_MEM || !megahertz)
        return NVML_ERROR_INVALID_ARGUMENT;

    *megahertz = type == NVML_CLOCK_MEM ? 0 : ((Context *)device)->info.clock_mhz;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *megahertz) {
    return nvmlDeviceGetMaxClockInfo(device, type, megahertz);
}

static nvmlReturn_t refuse_sensor(nvmlDevice_t device, const void *reading) {
    return device && reading ? NVML_ERROR_NOT_SUPPORTED : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts) {
    return refuse_sensor(device, milliwatts);
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *millijoules) {
    return refuse_sensor(device, millijoules);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned *celsius) {
    (void)sensor;
    return refuse_sensor(device, celsius);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
    return refuse_sensor(device, rates);
}
