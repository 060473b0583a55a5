__kernel void blend(__global const float *x, __global const float *y, __global const int *order, float2 shift,
                    __global float *out) {
    int i = get_global_id(0) % COUNT;
    out[i] = SCALE * x[order[i]] + y[i] + shift.x;
}
