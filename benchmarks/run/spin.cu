// Runs for a known time, by the GPU's own clock.
__global__ void spin(unsigned long long nanoseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < nanoseconds);
}

// A chain of dependent operations on every multiprocessor, whose time is in proportion to its length.
__global__ void chain(int length, float *y) {
    float value = threadIdx.x;
    for (int i = 0; i < length; i++)
        value = value * 0.5f + 1;
    y[blockIdx.x * blockDim.x + threadIdx.x] = value;
}
