// Repeats a launch, and in its later steps changes something that a replacement may have counted on.
#include <cstdio>
#include <cstring>
#include <initializer_list>

enum { COUNT = 64, POOL = 1024, STEPS = 16, FIRST_CHANGE = 11 };

struct Pair {
    const float *in;
    float *out;
};

__constant__ float gain;
__device__ int calls;

__global__ void store(float *out, const float *in, bool adds) {
    out[threadIdx.x] = in[threadIdx.x] + (adds ? out[threadIdx.x] : 0);
}

__global__ void reverse(Pair pair) {
    float value = pair.in[COUNT - 1 - threadIdx.x];
    __syncthreads();
    pair.out[threadIdx.x] = value + 1;
}

__global__ void flip(float *out, const float *in) {
    float value = in[COUNT - 1 - threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = value + 1;
}

__global__ void amplify(float *out, const float *in) {
    out[threadIdx.x] = gain * in[threadIdx.x];
}

__global__ void tally(float *out, const float *in) {
    out[threadIdx.x] = in[threadIdx.x];
    if (threadIdx.x == 0)
        calls++;
}

int main(int, char **argv) {
    auto is = [&](const char *habit) { return strcmp(argv[1], habit) == 0; };
    float host[POOL], *in, *out;
    for (int i = 0; i < POOL; i++)
        host[i] = i % 37;
    cudaMalloc(&in, sizeof host);
    cudaMalloc(&out, sizeof host);
    cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
    cudaMemset(out, 0, sizeof host);

    for (int step = 0; step < STEPS; step++) {
        bool is_late = step >= FIRST_CHANGE;
        float new_gain = is_late ? step : 2;
        cudaMemcpyToSymbol(gain, &new_gain, sizeof new_gain);
        if (step <= FIRST_CHANGE)
            cudaMemset(out, 0, sizeof host);

        if (is("flag"))
            store<<<1, COUNT>>>(out, in, is_late);
        if (is("struct"))
            reverse<<<1, COUNT>>>({is_late ? out : in, out});
        if (is("overlap"))
            flip<<<1, COUNT>>>(is_late ? in + (step == FIRST_CHANGE ? COUNT : 4) : out, in);
        if (is("constant"))
            amplify<<<1, COUNT>>>(out, in);
        if (is("counter"))
            tally<<<1, COUNT>>>(out, in);
    }

    for (float *buffer : {in, out}) {
        cudaMemcpy(host, buffer, sizeof host, cudaMemcpyDeviceToHost);
        for (int i = 0; i < 2 * COUNT; i++)
            printf("%g ", host[i]);
    }
    int call_count;
    cudaMemcpyFromSymbol(&call_count, calls, sizeof call_count);
    printf("%d\n", call_count);
}
