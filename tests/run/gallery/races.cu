// Bugs that may give right values, and that only a sanitizer is sure to find. bounds.cu explains the comments; a line
// that ends in "here" must be named.

// run: -a x=random:128 -a y=out:128 -b 128 -g 1 --sanitize
// finds: 1 race - race
__global__ void missing_barrier(bool bug, const float *x, float *y) {
    __shared__ float tile[128];
    tile[threadIdx.x] = x[threadIdx.x];
    if (!bug)
        __syncthreads();
    y[threadIdx.x] = tile[127 - threadIdx.x]; // here
}

// run: -a x=random:128:1:100 -a sum=out:1 -b 128 -g 1 --sanitize
// finds: 1 race - race
__global__ void sum_without_atomics(bool bug, const int *x, int *sum) {
    __shared__ int total;
    if (threadIdx.x == 0)
        total = 0;
    __syncthreads();
    if (bug)
        total += x[threadIdx.x]; // here
    else
        atomicAdd(&total, x[threadIdx.x]);
    __syncthreads();
    if (threadIdx.x == 0)
        *sum = total;
}

// run: -a n=100 -a x=random:n -a y=out:n -b 128 -g 1 --sanitize
// finds: 1 out-of-bounds - read|access
__global__ void stray_read_unused(bool bug, int n, const volatile float *x, float *y) {
    float value = 0;
    if (bug || threadIdx.x < n)
        value = x[threadIdx.x]; // here
    if (threadIdx.x < n)
        y[threadIdx.x] = value;
}
