// Each kernel has a planted bug when `bug` is set, and is right otherwise. "run" gives its flags, and "finds" the exit
// code, the finding's kind and argument, and words of its message. "twin" among the flags compares with the right one.

#include <cassert>

#define THREAD ((int)(blockIdx.x * blockDim.x + threadIdx.x))

// run: -a n=1000 -a x=random:n -a y=out:n -b 64 -o n
// finds: 1 out-of-bounds-write y y[1000]
__global__ void one_past_the_end(bool bug, int n, const float *x, float *y) {
    if (THREAD < n + bug)
        y[THREAD] = x[THREAD];
}

// run: -a n=1000 -a x=random:n -a y=out:n -b 64 -o n
// finds: 1 unwritten y only the last element, 999
__global__ void one_short_of_the_end(bool bug, int n, const float *x, float *y) {
    if (THREAD < n - bug)
        y[THREAD] = x[THREAD];
}

// run: -a n=1000 -a x=random:n -a y=out:n -b 64 -o n
// finds: 1 out-of-bounds-write y y[-1]
__global__ void one_before_the_start(bool bug, int n, const float *x, float *y) {
    if (THREAD < n)
        y[n - THREAD - 1 - bug] = x[THREAD];
}

// run: -a n=1000 -a y=out:n -b 64 -o n
// finds: 1 unwritten y only element 0
__global__ void first_skipped(bool bug, int n, unsigned char *y) {
    if (THREAD >= bug && THREAD < n)
        y[THREAD] = THREAD; // takes every value, that of any filler too
}

// run: -a n=1000 -a y=random:n -b 256 -o n
// finds: 1 out-of-bounds-write y 24 elements, from y[1000] to y[1023]
__global__ void no_bounds_check(bool bug, int n, float *y) {
    if (bug || THREAD < n)
        y[THREAD] *= 2;
}

// run: -a n=1000 -a x=random:n -a y=out:n -b 64 -o n
// finds: 1 out-of-bounds-read x past the end of 'x'
__global__ void reads_past_the_end(bool bug, int n, const float *x, float *y) {
    if (THREAD < n)
        y[THREAD] = x[THREAD] + (THREAD + 1 < n + bug ? x[THREAD + 1] : 0);
}

// run: -a n=1000 -a x=random:n:0:100 -a y=out:n -b 64 -o n
// finds: 1 out-of-bounds-read x before the start of 'x'
__global__ void reads_before_the_start(bool bug, int n, const int *x, int *y) {
    if (THREAD < n)
        y[THREAD] = x[THREAD] - (THREAD > 0 || bug ? x[THREAD - 1] : 0);
}

// run: -a n=1000 -a x=random:n -a y=out:n -b 64 -o n
// finds: 1 out-of-bounds-read x past the end of 'x'
__global__ void maximum_hides_the_stray_read(bool bug, int n, const float *x, float *y) {
    if (THREAD < n)
        y[THREAD] = fmaxf(x[THREAD], x[min(THREAD + 1, n - 1 + bug)]);
}

// run: -a n=1001 -a x=random:n -a y=out:n -b 64 -o ceil_div(n,4)
// finds: 1 out-of-bounds-write y 3 elements
__global__ void vector_tail(bool bug, int n, const float *x, float *y) {
    int i = 4 * THREAD;
    if (bug ? i < n : i + 3 < n)
        *(float4 *)&y[i] = *(const float4 *)&x[i];
    else
        for (; i < n; i++)
            y[i] = x[i];
}

// run: -a n=1000 -a x=random:n -a y=out:n -b 64 -o n
// finds: 1 input-changed x x[7]
__global__ void writes_its_input(bool bug, int n, const float *x, float *y) {
    if (THREAD < n)
        y[THREAD] = x[THREAD];
    if (bug && THREAD == 7)
        const_cast<float *>(x)[THREAD] = 5;
}

// run: -a n=1037 -a y=out:n -b 64 -g 4
// finds: 1 unwritten y only the last 13 elements
__global__ void remainder_dropped(bool bug, int n, float *y) {
    int threads = gridDim.x * blockDim.x;
    for (int i = THREAD; i < (bug ? n / threads * threads : n); i += threads)
        y[i] = i;
}

// run: -a n=1024 -a y=out:n -b 64 -o n
// finds: 1 unwritten y only every 32nd element, from 31
__global__ void last_lane_idle(bool bug, int n, float *y) {
    if (threadIdx.x % 32 < 32 - bug)
        y[THREAD] = n;
}

// run: -a rows=20 -a columns=30 -a y=out:[rows,columns] -b 32 -g rows
// finds: 1 unwritten y only column 0
__global__ void column_skipped(bool bug, int rows, int columns, float *y) {
    if (threadIdx.x >= bug && threadIdx.x < columns && blockIdx.x < rows)
        y[blockIdx.x * columns + threadIdx.x] = 1;
}

// run: -a y=out:64 -b 64 -g 1
// finds: 4 - - faulted|illegal|crashed|CL_
__global__ void wild_pointer(bool bug, float *y) {
    y[THREAD + (bug ? 1LL << 44 : 0)] = 1;
}

// run: -a y=out:64 -b 64 -g 1
// finds: 4 - - [Aa]ssert
__global__ void assertion(bool bug, float *y) {
    assert(THREAD < 64 - bug);
    y[THREAD] = 1;
}

// run: -a n=7 -a y=out:1 -b 1 -g 1 --timeout 1 cpu-only
// finds: 4 - - timed out
__global__ void endless_loop(bool bug, unsigned n, volatile unsigned *y) {
    for (unsigned i = 0; i != n; i += 1 + bug)
        *y = i;
}
