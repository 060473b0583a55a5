__kernel void add(__global int *out, __global const int *in, int n) {
    int i = get_global_id(0);
    if (i < n)
        out[i] = in[i] + n;
}

__kernel void far_shared(__global int *out, int last, __local int *tile) {
    int i = get_local_id(0);
    tile[last - i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = tile[last - 31 + i];
}

__kernel void fetch(__global float *out, read_only image2d_t plane, sampler_t sampler, write_only image2d_t surface) {
    out[1] = read_imagef(plane, sampler, (float2)(2.0f, 1.5f)).x;
    write_imagef(surface, (int2)(2, 1), (float4)(-1.0f));
}

/* Takes a while, by steps that no compiler can skip. */
__kernel void churn(__global uint *out, int rounds) {
    uint value = out[0];
    for (int i = 0; i < rounds; i++)
        value = (value ^ value >> 7) * 69069 + 1;
    out[0] = value;
}
