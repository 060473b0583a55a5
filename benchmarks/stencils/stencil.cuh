/* What these programs share. Each takes the side of its grid and a number of steps, and times its own loop. */
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#ifndef REAL
#define REAL float
#endif
typedef REAL real;

static double seconds_when_idle() {
    cudaError_t status = cudaDeviceSynchronize();
    if (status != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(status));
        exit(1);
    }
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

static __global__ void fill(real *field, size_t count, unsigned seed, real low, real high) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        field[i] = low + (high - low) * (real)(((unsigned)i + seed * 7919u) * 2654435761u >> 16) / 65536;
}

static real *new_field(size_t count, unsigned seed, real low, real high) {
    real *field;
    cudaMalloc(&field, count * sizeof(real));
    fill<<<(count + 255) / 256, 256>>>(field, count, seed, low, high);
    return field;
}

static void print_digest(const real *field, size_t count) {
    unsigned *words = (unsigned *)malloc(count * sizeof(real)), digest = 0;
    cudaMemcpy(words, field, count * sizeof(real), cudaMemcpyDeviceToHost);
    for (size_t i = 0; i < count * sizeof(real) / sizeof *words; i++)
        digest = digest * 31 + words[i];
    printf("digest: %08x\n", digest);
    free(words);
}
