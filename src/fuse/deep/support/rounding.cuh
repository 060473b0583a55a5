namespace lathe_fused {

/* A product that was stored is rounded, even where the next kernel or the next step adds it to something. */
template <class T>
__device__ __forceinline__ T rounded_product(T a, T b) {
    return a * b;
}

#ifdef __CUDA_ARCH__
__device__ __forceinline__ float rounded_product(float a, float b) {
    return __fmul_rn(a, b);
}

__device__ __forceinline__ double rounded_product(double a, double b) {
    return __dmul_rn(a, b);
}
#endif

} // namespace lathe_fused
