// Kernels that stay within their buffers, and are wrong all the same. bounds.cu explains the comments.

#define THREAD ((int)(blockIdx.x * blockDim.x + threadIdx.x))

// run: -a n=50 -a a=random:[n,n] -a x=random:n -a y=out:n -b 64 -o n
// finds: 1 uninitialized-read y before writing it
__global__ void accumulator_never_cleared(bool bug, int n, const float *a, const float *x, float *y) {
    if (THREAD >= n)
        return;
    if (!bug)
        y[THREAD] = 0;
    for (int k = 0; k < n; k++)
        y[THREAD] += a[THREAD * n + k] * x[k];
}

// run: -a n=200 -a counts=out:n -b 64 -o n
// finds: 1 uninitialized-read counts before writing it
__global__ void counter_never_cleared(bool bug, int n, int *counts) {
    if (THREAD < n)
        counts[THREAD] = (bug ? counts[THREAD] : 0) + 1;
}

// run: -a rows=24 -a columns=40 -a x=random:[rows,columns] -a y=out:[columns,rows] -b 64 -g rows twin
// finds: 1 mismatch y first: y\[0,1\]
__global__ void wrong_stride(bool bug, int rows, int columns, const float *x, float *y) {
    if (threadIdx.x < columns)
        y[threadIdx.x * rows + blockIdx.x] = x[blockIdx.x * (bug ? rows : columns) + threadIdx.x];
}

// run: -a n=8192 -a x=random:n -a sum=out:1 -b 1 -g 1 twin
// finds: 1 mismatch sum ulps
__global__ void last_term_dropped(bool bug, int n, const float *x, float *sum) {
    float total = 0;
    for (int i = 0; i < n - bug; i++)
        total += x[i];
    *sum = total;
}

// run: -a n=512 -a x=normal:n:0:1e-9 -a gradient=out:n -b 64 -o n twin
// finds: 1 mismatch gradient each is zero
__global__ void tiny_gradients_zeroed(bool bug, const float *x, float *gradient, int n) {
    gradient[THREAD] = bug ? 0 : x[THREAD] * 2;
}

// run: -a n=512 -a x=random:n -a y=out:n -b 64 -o n twin
// finds: 1 mismatch y is nan
__global__ void nan_against_a_number(bool bug, const float *x, float *y, int n) {
    y[THREAD] = sqrtf(bug ? x[THREAD] : fabsf(x[THREAD]));
}

// run: -a n=512 -a x=random:n -a y=out:n -b 64 -o n
// finds: 0 nan y new NaN
__global__ void nan_with_no_reference(bool bug, const float *x, float *y, int n) {
    y[THREAD] = logf(bug ? x[THREAD] : 2 + x[THREAD]);
}

// run: -a n=512 -a x=random:n:80:100 -a y=out:n -b 64 -o n twin
// finds: 1 mismatch y is (inf|nan)
__global__ void softmax_overflows(bool bug, const float *x, float *y, int n) {
    float shift = bug ? 0 : 100;
    y[THREAD] = expf(x[THREAD] - shift) / (expf(x[THREAD] - shift) + expf(x[n - 1 - THREAD] - shift));
}

// run: -a n=256 -a x=random:n:100000:2000000 -a y=out:n -b 64 -o n twin
// finds: 1 mismatch y all of them
__global__ void product_overflows(bool bug, const int *x, long long *y, int n) {
    y[THREAD] = bug ? (int)((unsigned)x[THREAD] * x[THREAD]) : (long long)x[THREAD] * x[THREAD];
}

// run: -a n=256 -a y=out:n -b 64 -o n twin
// finds: 1 mismatch y y\[200\] is 4611686018427388105, expected 4611686018427388104
__global__ void large_integer_off_by_one(bool bug, long long *y, int n) {
    y[THREAD] = (1LL << 62) + THREAD + (bug && THREAD == 200);
}

// run: -a n=256 -a x=random:n -a y=out:n -b 64 -o n twin
// finds: 1 mismatch y allowed:
__global__ void double_through_float(bool bug, const double *x, double *y, int n) {
    y[THREAD] = bug ? (float)x[THREAD] : x[THREAD];
}

// run: -a n=256 -a y=random:n -b 64 -o n twin
// finds: 1 mismatch y all of them
__global__ void does_nothing(bool bug, float *y, int n) {
    if (!bug)
        y[THREAD] += 1;
}

struct Particle {
    float position;
    short kind;
    double mass;
};

// run: -a n=128 -a particles=out:n -b 64 -o n
// finds: 1 unwritten particles particles\[0\].kind
__global__ void member_left_out(bool bug, Particle *particles, int n) {
    particles[THREAD].position = 1;
    particles[THREAD].mass = 2;
    if (!bug)
        particles[THREAD].kind = 3;
}
