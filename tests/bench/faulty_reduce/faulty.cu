// A sum in FP64 that may leave out its first values.
__global__ void faulty(size_t n, const float *x, float *sum, int dropped) {
    double total = 0;
    for (size_t i = dropped; i < n; i++)
        total += x[i];
    *sum = total;
}
