// The baseline: CUB's device-wide sum. Its workspace is allocated once, outside the time.
#include <cstdio>
#include <cub/device/device_reduce.cuh>
#include <cub/version.cuh>

const char *reduce(size_t n, const float *x, float *sum, void *workspace, size_t workspace_bytes, char *lathe_note) {
    snprintf(lathe_note, 256, "CUB %d.%d.%d", CUB_MAJOR_VERSION, CUB_MINOR_VERSION, CUB_SUBMINOR_VERSION);
    cudaError_t status = cub::DeviceReduce::Sum(workspace, workspace_bytes, x, sum, n);
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
