// What `lathe fuse` needs to check a plan inside an application. Both kernels take the same arguments.
typedef unsigned long long Word;

static __device__ Word scramble(Word x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ULL;
    x = (x ^ x >> 27) * 0x94D049BB133111EBULL;
    return x ^ x >> 31;
}

static __device__ Word element_bits(const void *array, Word i, Word width) {
    if (width == 8)
        return ((const Word *)array)[i];
    if (width == 4)
        return ((const unsigned *)array)[i];
    return width == 2 ? ((const unsigned short *)array)[i] : ((const unsigned char *)array)[i];
}

static __device__ bool is_nan(Word bits, Word float_bytes) {
    if (float_bytes == 8)
        return (bits & 0x7FFFFFFFFFFFFFFFULL) > 0x7FF0000000000000ULL;
    return float_bytes == 4 && (bits & 0x7FFFFFFF) > 0x7F800000;
}

// Adds to each thread's checksum. With `float_bytes`, all NaNs count as one value.
extern "C" __global__ void lathe_sum(const void *array, Word count, Word width, Word float_bytes, Word salt,
                                     Word *sums) {
    const Word thread = blockIdx.x * (Word)blockDim.x + threadIdx.x;
    Word sum = 0;
    for (Word i = thread; i < count; i += gridDim.x * (Word)blockDim.x) {
        const Word bits = element_bits(array, i, width);
        sum += scramble(scramble(i + (salt << 48) + 1) ^ (is_nan(bits, float_bytes) ? ~0ULL : bits));
    }
    sums[thread] += sum;
}

// Moves each float by up to a thousandth of itself, and zeros to small numbers of either sign.
extern "C" __global__ void lathe_stir(void *array, Word count, Word width, Word, Word salt, Word *) {
    for (Word i = blockIdx.x * (Word)blockDim.x + threadIdx.x; i < count; i += gridDim.x * (Word)blockDim.x) {
        const float noise = (float)(int)scramble(i + (salt << 48) + 1) * 0x1p-41f;
        if (width == 8) {
            double *element = (double *)array + i;
            *element += (*element == 0 ? 0.7 : *element * 0.7) * noise;
        } else {
            float *element = (float *)array + i;
            *element += (*element == 0 ? 0.7f : *element * 0.7f) * noise;
        }
    }
}
