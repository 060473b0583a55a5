/* The limits are those of the CUDA programming guide's tables of compute capabilities and of arithmetic throughput. */
#include "device/model.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WARP_THREADS = 32, WARP_REGISTER_UNIT = 256, MULTIPROCESSOR_REGISTERS = 1 << 16, MOST_BLOCK_THREADS = 1024 };

/* What one multiprocessor holds, and how many operations it starts in a cycle. */
typedef struct {
    int number; /* 90 for sm_90 */
    unsigned threads, blocks, shared_kib, lanes, double_lanes, tensor_flops;
} Architecture;

/* clang-format off */
static const Architecture architectures[] = {
    { 60, 2048, 32,  64,  64, 32,    0},
    { 61, 2048, 32,  96, 128,  4,    0},
    { 70, 2048, 32,  96,  64, 32, 1024},
    { 75, 1024, 16,  64,  64,  2, 1024},
    { 80, 2048, 32, 164,  64, 32, 2048},
    { 86, 1536, 16, 100, 128,  2, 1024},
    { 87, 1536, 16, 164, 128,  2, 2048},
    { 88, 1536, 16, 100, 128,  2, 1024},
    { 89, 1536, 24, 100, 128,  2, 1024},
    { 90, 2048, 32, 228, 128, 64, 4096},
    {100, 2048, 32, 228, 128, 64, 8192},
    {103, 2048, 32, 228, 128,  2, 8192},
    {110, 1536, 24, 228, 128,  2, 4096},
    {120, 1536, 24, 100, 128,  2, 1024},
    {121, 1536, 24, 100, 128,  2, 1024},
};
/* clang-format on */

/* The clock and the bandwidth are what the card sustains, which is less than its peaks. */
const DeviceInfo reference_gpu = {
    .route = ROUTE_CUDA,
    .platform = -1,
    .name = "NVIDIA H100 SXM",
    .is_gpu = true,
    .compute_major = 9,
    .multiprocessors = 132,
    .clock_mhz = 1755,
    .warp_size = WARP_THREADS,
    .max_block_threads = MOST_BLOCK_THREADS,
    .multiprocessor_threads = 2048,
    .multiprocessor_blocks = 32,
    .multiprocessor_registers = MULTIPROCESSOR_REGISTERS,
    .l2_bytes = 50 << 20,
    .max_shared_bytes = 227 << 10,
    .multiprocessor_shared_bytes = 228 << 10,
    .memory_bytes_per_second = 3000e9,
    .has_double = true,
};

static const Architecture *find_architecture(const DeviceInfo *device) {
    for (size_t i = 0; i < COUNT(architectures); i++)
        if (architectures[i].number == 10 * device->compute_major + device->compute_minor)
            return &architectures[i];
    return NULL;
}

/* 90 for "sm_90a" or "compute_90"; 0 for what is not the name of an architecture. */
static int arch_number(const char *arch) {
    if (!starts_with(arch, "sm_") && !starts_with(arch, "compute_"))
        return 0;

    char *suffix;
    unsigned long number = strtoul(strchr(arch, '_') + 1, &suffix, 10);
    bool has_known_suffix = equal(suffix, "") || equal(suffix, "a") || equal(suffix, "f");
    return has_known_suffix && number >= 10 && number <= 999 ? (int)number : 0;
}

bool device_of_arch(const char *arch, DeviceInfo *info, Error *err) {
    int number = arch_number(arch);
    if (!number)
        return fail(err, STATUS_BAD_INPUT, "'%s' is no architecture; expected one such as sm_80 or sm_90a", arch);

    *info = (DeviceInfo){.route = ROUTE_CUDA,
                         .platform = -1,
                         .is_gpu = true,
                         .compute_major = number / 10,
                         .compute_minor = number % 10,
                         .warp_size = WARP_THREADS,
                         .max_block_threads = MOST_BLOCK_THREADS};
    snprintf(info->name, sizeof info->name, "%s", arch);

    const Architecture *known = find_architecture(info);
    if (known) {
        info->multiprocessor_threads = known->threads;
        info->multiprocessor_blocks = known->blocks;
        info->multiprocessor_shared_bytes = (uint64_t)known->shared_kib << 10;
        info->multiprocessor_registers = MULTIPROCESSOR_REGISTERS;
    }
    return true;
}

static uint64_t blocks_by_threads(const DeviceInfo *device, const KernelUsage *usage, unsigned block_threads) {
    unsigned most_threads = device->max_block_threads;
    if (usage->max_block_threads > 0)
        most_threads = (unsigned)usage->max_block_threads;

    if (block_threads > most_threads)
        return 0;
    return device->multiprocessor_threads / ROUND_UP(block_threads, WARP_THREADS);
}

/* A multiprocessor's registers are in several files, and each warp's must lie in one. */
static uint64_t blocks_by_registers(const DeviceInfo *device, const KernelUsage *usage, unsigned block_warps) {
    unsigned files = device->compute_major == 6 && device->compute_minor == 0 ? 2 : 4;
    unsigned warp_registers = ROUND_UP((unsigned)MAX(usage->registers, 1) * WARP_THREADS, WARP_REGISTER_UNIT);
    unsigned warps_per_file = device->multiprocessor_registers / files / warp_registers;
    return warps_per_file * files / block_warps;
}

static uint64_t blocks_by_shared_memory(const DeviceInfo *device, const KernelUsage *usage, size_t dynamic_bytes) {
    size_t block_bytes = (size_t)MAX(usage->static_shared_bytes, 0) + dynamic_bytes;
    size_t unit_bytes = 256;

    /* From Ampere on, the system keeps 1 KiB for each block. */
    if (device->compute_major >= 8) {
        block_bytes += 1024;
        unit_bytes = 128;
    }
    return device->multiprocessor_shared_bytes / MAX(ROUND_UP(block_bytes, unit_bytes), 1);
}

bool occupancy_of(const DeviceInfo *device, const KernelUsage *usage, unsigned block_threads, size_t dynamic_bytes,
                  Occupancy *occupancy) {
    if (!device->multiprocessor_threads || usage->registers < 0 || !block_threads)
        return false;

    unsigned block_warps = CEIL_DIV(block_threads, WARP_THREADS);
    const struct {
        const char *name;
        uint64_t blocks;
    } limits[] = {
        {"threads", blocks_by_threads(device, usage, block_threads)},
        {"blocks", device->multiprocessor_blocks},
        {"registers", blocks_by_registers(device, usage, block_warps)},
        {"shared memory", blocks_by_shared_memory(device, usage, dynamic_bytes)},
    };

    size_t tightest = 0;
    for (size_t i = 1; i < COUNT(limits); i++)
        if (limits[i].blocks < limits[tightest].blocks)
            tightest = i;

    unsigned blocks = (unsigned)limits[tightest].blocks;
    unsigned most_warps = device->multiprocessor_threads / WARP_THREADS;
    *occupancy = (Occupancy){blocks, blocks * block_warps, most_warps, limits[tightest].name};
    return true;
}

Roofline roofline_nominal(const DeviceInfo *device) {
    Roofline peaks = {.bytes_per_second = device->memory_bytes_per_second};
    const Architecture *known = find_architecture(device);
    if (known)
        peaks.flops_per_second = 2.0 * known->lanes * device->multiprocessors * device->clock_mhz * 1e6;
    return peaks;
}

Throughputs throughputs_of(const DeviceInfo *device) {
    const Architecture *known = find_architecture(device);
    if (!known)
        known = find_architecture(&reference_gpu);
    return (Throughputs){known->lanes, known->double_lanes, known->tensor_flops};
}

double roofline_seconds(Roofline peaks, double bytes, double flops) {
    double memory_seconds = peaks.bytes_per_second > 0 ? bytes / peaks.bytes_per_second : 0;
    double arithmetic_seconds = peaks.flops_per_second > 0 ? flops / peaks.flops_per_second : 0;
    return fmax(memory_seconds, arithmetic_seconds);
}

/* OpenCL's drivers for GPUs report a first level of cache. So assume the largest last level that the maker builds, as
 * far as the device's memory makes it plausible: 128 MiB for NVIDIA, and the 256 MiB of AMD's MI300 for the others. */
static uint64_t last_cache_bytes(const DeviceInfo *device) {
    enum { UNKNOWN_CACHE_BYTES = 48 << 20 };
    if (device->route == ROUTE_CUDA || !device->is_gpu)
        return device->l2_bytes ? device->l2_bytes : UNKNOWN_CACHE_BYTES;

    uint64_t largest_bytes = device->compute_major ? 128 << 20 : 256 << 20;
    return MAX(device->l2_bytes, MIN(largest_bytes, device->memory_bytes / 32));
}

size_t device_flush_bytes(const DeviceInfo *device) {
    return ROUND_UP(2 * last_cache_bytes(device), 4096);
}
