typedef struct {
    char tag;
    double scale;
    short steps[3];
} Settings;

__kernel void keep(__global float *f, __global double *d, __global int *i, __global uchar *b, __global float4 *v) {}

__kernel void add(int n, __global const float *x, __global const float *y, __global float *z) {
    int i = get_global_id(0);
    if (i < n)
        z[i] = x[i] + y[i];
}

__kernel void scale(int n, float a, __global float *y) {
    int i = get_global_id(0);
    if (i < n)
        y[i] *= a;
}

__kernel void scalars(uchar byte, long wide, ulong most, float2 pair, Settings settings, __global double *out) {
    double values[] = {byte, wide, most == ULONG_MAX, pair.y, settings.tag, settings.scale, settings.steps[2]};
    for (int i = 0; i < 7; i++)
        out[i] = values[i];
}

__kernel void relax(int n, float weight, __global const float *from, __global float *to) {
    int i = get_global_id(0);
    if (i < n)
        to[i] = from[(i + 1) % n] * weight;
}

__kernel void dot_product(int n, __global const float *x, __global const float *y, __global float *result,
                          __local float *partial) {
    int i = get_local_id(0);
    partial[i] = 0;
    for (int k = i; k < n; k += get_local_size(0))
        partial[i] += x[k] * y[k];
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int k = 0; k < get_local_size(0); k++)
        sum += partial[k];
    if (i == 0)
        *result = sum;
}

__kernel void lower_triangle(int n, __global int *t) {
    int row = get_global_id(1), column = get_global_id(0);
    if (column <= row && row < n)
        t[row * n + column] = row + column + 1;
}

__kernel void blur(__read_only image2d_t picture, sampler_t sampler, __write_only image2d_t blurred) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(blurred, at, read_imagef(picture, sampler, (float2)(at.x + 1.0f, at.y + 0.5f)));
}

__kernel void greet(int n) {
    printf("hello %d\n", n);
}

__kernel void whole_blocks_only(int n, __global float *y) {
    if (get_global_id(0) < n / 4 * 4 || (n < 7 && get_global_id(0) < n))
        y[get_global_id(0)] = 1;
}

__kernel void two_outputs(__global int *y, __global int *z) {
    *y = *z = 1;
}
