// A product with a choice of the faults that the suite's checker must see.
enum Fault { NONE, TF32, SKIPPED_STEP, WRONG_ENTRY, UNWRITTEN_ENTRY, NAN_ENTRY, BIAS };

__device__ float round_to_tf32(float x) {
    return __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1fffu);
}

__global__ void faulty(int M, int N, int K, const float *A, const float *B, float *C, int fault) {
    size_t entry = blockIdx.x * size_t(blockDim.x) + threadIdx.x, row = entry / N, column = entry % N;
    // Where only every other row is compared entry by entry, this one is left to the random vectors.
    bool is_victim = row == 1 && column == 5;
    if (row >= M || (is_victim && fault == UNWRITTEN_ENTRY))
        return;
    float sum = 0;
    for (int k = fault == SKIPPED_STEP; k < K; k++) {
        float a = A[row * K + k], b = B[size_t(k) * N + column];
        sum += fault == TF32 ? round_to_tf32(a) * round_to_tf32(b) : a * b;
    }
    if (is_victim && fault == WRONG_ENTRY)
        sum *= 1.01f;
    if (is_victim && fault == NAN_ENTRY)
        sum = __uint_as_float(0x7fc00000);
    // Inside the bound for one entry, but not inside that for the whole matrix.
    if (fault == BIAS)
        sum *= 1 - 1.3f * (sqrtf(K) + 8) / (1 << 24);
    C[entry] = sum;
}
