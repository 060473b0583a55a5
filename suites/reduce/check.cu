// Checks a sum against FP64. With u = 2^-24, the error may be (log2 n + 16)·u·Σ|x|. That bound is too wide to show one
// dropped element, so the suite also has small integers, none of them 0, whose sum must be exact.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "../device_array.cuh"

constexpr int THREADS = 256, MOST_BLOCKS = 512;

struct Tally {
    double sum, magnitude;
};

__global__ void tally_values(size_t n, const float *x, Tally *tallies) {
    size_t thread = blockIdx.x * size_t(THREADS) + threadIdx.x;
    Tally tally = {};
    for (size_t i = thread; i < n; i += gridDim.x * size_t(THREADS))
        tally.sum += x[i], tally.magnitude += fabs(double(x[i]));
    tallies[thread] = tally;
}

const char *check(size_t n, const float *x, const float *sum, int exact, char *lathe_note) {
    size_t blocks = std::min<size_t>((n + THREADS - 1) / THREADS, MOST_BLOCKS);
    DeviceArray<Tally> on_device(blocks * THREADS);
    std::vector<Tally> tallies;
    if (!on_device.data)
        return "the device has no memory left for the check";
    tally_values<<<blocks, THREADS>>>(n, x, on_device.data);
    if (const char *problem = on_device.read(tallies))
        return problem;
    float found = NAN;
    cudaMemcpy(&found, sum, sizeof found, cudaMemcpyDeviceToHost);

    double expected = 0, magnitude = 0;
    for (const Tally &tally : tallies)
        expected += tally.sum, magnitude += tally.magnitude;
    double error = fabs(found - expected), bound = exact ? 0 : (log2(double(n)) + 16) * magnitude / (1 << 24);
    snprintf(lathe_note, 256, "relative error %.2e", expected != 0 ? error / fabs(expected) : error);
    static char message[256];
    snprintf(message, sizeof message, "the sum is %.9g, not %.9g ± %.3g", found, expected, bound);
    return error <= bound ? nullptr : message;
}
