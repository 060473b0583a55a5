/* The limits are those of the CUDA programming guide's table of compute capabilities. */
#include "device/occupancy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WARP_THREADS = 32, WARP_REGISTER_UNIT = 256 };

static const struct {
    unsigned arch, threads, blocks, shared_kib;
} architectures[] = {
    {60, 2048, 32, 64},   {61, 2048, 32, 96},   {70, 2048, 32, 96},   {75, 1024, 16, 64},   {80, 2048, 32, 164},
    {86, 1536, 16, 100},  {87, 1536, 16, 164},  {89, 1536, 24, 100},  {90, 2048, 32, 228},  {100, 2048, 32, 228},
    {103, 2048, 32, 228}, {110, 1536, 24, 228}, {120, 1536, 24, 100}, {121, 1536, 24, 100},
};

bool device_of_arch(const char *arch, DeviceInfo *info, Error *err) {
    char *suffix = NULL;
    unsigned long number = strchr(arch, '_') ? strtoul(strchr(arch, '_') + 1, &suffix, 10) : 0;
    if (!(starts_with(arch, "sm_") || starts_with(arch, "compute_")) || number < 10 || number > 999 ||
        !(equal(suffix, "") || equal(suffix, "a") || equal(suffix, "f")))
        return fail(err, STATUS_BAD_INPUT, "'%s' is no architecture; expected one such as sm_80 or sm_90a", arch);
    *info = (DeviceInfo){ROUTE_CUDA,
                         -1,
                         .is_gpu = true,
                         .compute_major = (int)number / 10,
                         .compute_minor = (int)number % 10,
                         .warp_size = WARP_THREADS,
                         .max_block_threads = 1024};
    snprintf(info->name, sizeof info->name, "%s", arch);
    for (size_t i = 0; i < COUNT(architectures); i++)
        if (architectures[i].arch == number) {
            info->multiprocessor_threads = architectures[i].threads;
            info->multiprocessor_blocks = architectures[i].blocks;
            info->multiprocessor_shared_bytes = architectures[i].shared_kib << 10;
            info->multiprocessor_registers = 1 << 16;
        }
    return true;
}

bool occupancy_of(const DeviceInfo *device, const KernelUsage *usage, unsigned block_threads, size_t dynamic_bytes,
                  Occupancy *occupancy) {
    if (!device->multiprocessor_threads || usage->registers < 0 || !block_threads)
        return false;
    unsigned block_warps = CEIL_DIV(block_threads, WARP_THREADS);
    unsigned most_warps = device->multiprocessor_threads / WARP_THREADS;
    unsigned warp_registers = ROUND_UP((unsigned)MAX(usage->registers, 1) * WARP_THREADS, WARP_REGISTER_UNIT);
    bool is_recent = device->compute_major >= 8; /* these keep 1 KiB of each block's shared memory for the system */
    unsigned register_files = device->compute_major == 6 && device->compute_minor == 0 ? 2 : 4;
    size_t shared_unit = is_recent ? 128 : 256;
    size_t shared_bytes = (size_t)MAX(usage->static_shared_bytes, 0) + dynamic_bytes + (is_recent ? 1024 : 0);
    unsigned most_threads =
        usage->max_block_threads > 0 ? (unsigned)usage->max_block_threads : device->max_block_threads;
    const struct {
        const char *name;
        uint64_t blocks;
    } limits[] = {
        {"threads", block_threads > most_threads ? 0 : most_warps / block_warps},
        {"blocks", device->multiprocessor_blocks},
        {"registers",
         device->multiprocessor_registers / register_files / warp_registers * register_files / block_warps},
        {"shared memory", device->multiprocessor_shared_bytes / MAX(ROUND_UP(shared_bytes, shared_unit), 1)},
    };
    size_t tightest = 0;
    for (size_t i = 1; i < COUNT(limits); i++)
        if (limits[i].blocks < limits[tightest].blocks)
            tightest = i;
    unsigned blocks = (unsigned)limits[tightest].blocks;
    *occupancy = (Occupancy){blocks, blocks * block_warps, most_warps, limits[tightest].name};
    return true;
}
