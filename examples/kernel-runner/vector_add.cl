__kernel void vectorAdd(__global uchar *C, __global const uchar *A, __global const uchar *B, unsigned long length) {
    size_t i = get_global_id(0);
    if (i < length)
        C[i] = A[i] + B[i] + A_LITTLE_EXTRA;
}
