#ifndef EACH
#define EACH 1
#endif

__kernel void simple(int n, __global const float *x, __global float *y) {
    int i = get_global_id(0);
    if (i < n)
        y[i] = 2 * x[i];
}

__kernel void several(int n, __global const float *x, __global float *y) {
    for (int i = get_global_id(0) * EACH, end = min(i + EACH, n); i < end; i++)
        y[i] = x[i] + x[i];
}

__kernel void wrong_when_large(int n, __global const float *x, __global float *y) {
    int i = get_global_id(0);
    if (i < n)
        y[i] = 2 * min(x[i], 50.0f);
}

__kernel void crashing(int n, __global const float *x, __global float *y) {
    y[get_global_id(0) + (1L << 40)] = x[0];
}
