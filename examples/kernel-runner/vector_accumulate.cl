__kernel void vectorAccumulate(__global uchar *A, __global const uchar *B, unsigned long length) {
    size_t i = get_global_id(0);
    if (i < length)
        A[i] += B[i] + A_LITTLE_EXTRA;
}
