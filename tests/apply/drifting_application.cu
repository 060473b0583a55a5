// Repeats a launch whose later steps have values or data that the captured one gives no hint of.
#include <cstdio>
#include <cstring>
#include <unistd.h>

enum { COUNT = 64, LONG_COUNT = 4096, STEPS = 16, FIRST_CHANGE = 11, TABLE_COUNT = 300000 };

struct Settings {
    const float *in;
    float *out;
    float gain;
    bool is_used; // padding follows
    float slope;
    const float *stale;
};

struct Coefficients {
    float gain, offset;
};

__device__ float table[TABLE_COUNT];
__constant__ Coefficients coefficients = {2, 0};
__device__ int overflows;

__global__ void member(Settings settings) {
    float value = settings.in[threadIdx.x];
    if (settings.is_used)
        settings.out[threadIdx.x] = value < 0 ? settings.slope * value : settings.gain * value;
}

__global__ void lookup(float *total, const float *in) {
    atomicAdd(total, in[threadIdx.x] / 3 + table[TABLE_COUNT - 1]);
}

__global__ void magnitude(float *total, const float *in) {
    atomicAdd(total, fabsf(in[threadIdx.x]));
}

__global__ void affine(float *out, const float *in) {
    out[threadIdx.x] = coefficients.gain * in[threadIdx.x] + coefficients.offset;
}

__global__ void flagged(float *out, const float *in) {
    out[threadIdx.x] = 2 * in[threadIdx.x];
    if (in[threadIdx.x] > 1000)
        overflows = 1;
}

__global__ void clamp(float *out, const float *in) {
    out[threadIdx.x] = fminf(in[threadIdx.x], 1000) + 1;
}

__global__ void masked(float *out, const float *in, const int *mask) {
    out[threadIdx.x] = mask[threadIdx.x] ? 0 : in[threadIdx.x] + 1;
}

__global__ void limited(float *out, const float *in, float rate) {
    out[threadIdx.x] = in[threadIdx.x] * fminf(rate, 12.5f);
}

__global__ void tail(float *out, const float *in, int count) {
    if (threadIdx.x < count)
        out[threadIdx.x] = 2 * in[threadIdx.x];
}

__global__ void exact(float *out, const float *in) {
    out[threadIdx.x] = in[threadIdx.x] == 12345 ? -1 : in[threadIdx.x] + 1;
}

__global__ void wrap(float *out, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i] + in[(i + LONG_COUNT - 1) % LONG_COUNT];
}

__global__ void rectify(float *out, const float *in) {
    out[threadIdx.x] = in[threadIdx.x] < 0 ? 0 : in[threadIdx.x];
}

__global__ void report(float *out, float *const *stored, int count) {
    out[threadIdx.x] = count;
    if (threadIdx.x == 0 && count < COUNT)
        **stored += 1;
}

__global__ void from_one(float *out, const float *in) {
    out[threadIdx.x + 1] = 2 * in[threadIdx.x + 1];
}

__global__ void dead_zone(float *out, const float *in) {
    float value = in[threadIdx.x];
    out[threadIdx.x] = value > 50 && value < 200 ? 0 : value + 1;
}

__global__ void ticks(long long *out, const long long *in) {
    out[threadIdx.x] = in[threadIdx.x] + 1;
}

__global__ void crowded(signed char *out, const signed char *cells) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, alive_count = 0;
    for (int k = 0; k < 9; k++)
        alive_count += cells[(i + k) % LONG_COUNT] == 1;
    out[i] = alive_count == 9 ? 0 : alive_count + 1;
}

__global__ void sanitize(float *out, float *in) {
    if (in[threadIdx.x] < 0)
        in[threadIdx.x] = 0;
    out[threadIdx.x] = in[threadIdx.x] + 1;
}

__global__ void consume(float *out, float *in, int count) {
    out[threadIdx.x] = in[threadIdx.x] + count;
    if (count == COUNT - 1)
        in[threadIdx.x] += 1;
}

static float *in, *out;

static void set_input(float scale, float offset) {
    float host[COUNT];
    for (int i = 0; i < COUNT; i++)
        host[i] = scale * (i % 37 + 1) + offset;
    cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
}

static void print_output() {
    float host[COUNT];
    double sum = 0;
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    for (int i = 0; i < COUNT; i++)
        sum += host[i] * (i + 1);
    printf("%.4g\n", sum);
}

// Long enough for a form that has passed to be checked again.
static void drift_slowly() {
    for (int step = 0; step < 400; step++) {
        if (step == 100) {
            set_input(0, 12345);
            usleep(1200000);
        }
        exact<<<1, COUNT>>>(out, in);
    }
    print_output();
}

int main(int, char **argv) {
    auto is = [&](const char *habit) { return strcmp(argv[1], habit) == 0; };
    int *mask;
    cudaMalloc(&in, LONG_COUNT * sizeof *in);
    cudaMemset(in, 0, LONG_COUNT * sizeof *in);
    cudaMalloc(&out, LONG_COUNT * sizeof *out);
    cudaMalloc(&mask, COUNT * sizeof *mask);
    cudaMemset(mask, 0, COUNT * sizeof *mask);
    float **stored;
    cudaMalloc(&stored, sizeof *stored);
    cudaMemcpy(stored, &in, sizeof in, cudaMemcpyHostToDevice);
    set_input(1, 0);
    if (is("exact")) {
        drift_slowly();
        return 0;
    }

    for (int step = 0; step < STEPS; step++) {
        bool is_late = step >= FIRST_CHANGE;
        cudaMemset(out, 0, COUNT * sizeof *out);
        cudaMemset(out, 0x40, is("tail") ? sizeof *out : 0); // so that a launch on zeros changes something

        // The first launch with a new value gets data on which that value makes no difference.
        Settings settings;
        memset(&settings, is_late ? 0x5a : 0, sizeof settings);
        settings.in = settings.stale = in;
        settings.out = out;
        settings.gain = 2;
        settings.is_used = true;
        settings.slope = is("member") && is_late ? 0.5f : 0.25f;
        if (is("member") || is("padding")) {
            set_input(1, step > FIRST_CHANGE ? -20 : 0);
            member<<<1, COUNT>>>(settings);
        }
        if (is("tail")) {
            set_input(step != FIRST_CHANGE, 0);
            tail<<<1, COUNT>>>(out, in, is_late ? COUNT - 1 : COUNT);
        }

        if (is("lookup"))
            lookup<<<1, COUNT>>>(out, in);
        if (is("magnitude"))
            magnitude<<<32, COUNT>>>(out, in);
        if (is("wrap"))
            wrap<<<LONG_COUNT / COUNT, COUNT>>>(out, in);
        if (is("rectify"))
            rectify<<<1, COUNT>>>(out, in);
        if (is("report")) {
            report<<<1, COUNT>>>(out, stored, COUNT - is_late);
            cudaMemcpy(out, in, sizeof *in, cudaMemcpyDeviceToDevice);
        }
        if (is("from_one"))
            from_one<<<1, COUNT>>>(out - 1, in - 1);
        if (is("affine"))
            affine<<<1, COUNT>>>(out, in);
        if (is("flagged"))
            flagged<<<1, COUNT>>>(out, in);
        if (is("clamp"))
            clamp<<<1, COUNT>>>(out, in);
        if (is("masked"))
            masked<<<1, COUNT>>>(out, in, mask);
        if (is("dead_zone"))
            dead_zone<<<1, COUNT>>>(out, in);
        if (is("ticks"))
            ticks<<<1, COUNT / 2>>>((long long *)out, (long long *)mask);
        if (is("crowded")) {
            cudaMemset(in, 0, LONG_COUNT);
            cudaMemset(in, 1, 3);
            crowded<<<LONG_COUNT / COUNT, COUNT>>>((signed char *)out, (signed char *)in);
        }
        if (is("sanitize"))
            sanitize<<<1, COUNT>>>(out, in);
        if (is("consume"))
            consume<<<1, COUNT>>>(out, in, COUNT - is_late);
        if (is("limited"))
            limited<<<1, COUNT>>>(out, in, step + 1);
        print_output();
    }
}
