/* cuRAND's host interface for XORWOW, in C++. The host makes the numbers and copies them. As in CUDA, 4096
 * subsequences take turns, so a seed gives the same ones. */
#pragma once
#pragma GCC system_header

#include "cuda_runtime.h"

#ifdef __cplusplus
#include "curand_kernel.h"

typedef enum curandStatus {
    CURAND_STATUS_SUCCESS = 0,
    CURAND_STATUS_VERSION_MISMATCH = 100,
    CURAND_STATUS_NOT_INITIALIZED,
    CURAND_STATUS_ALLOCATION_FAILED,
    CURAND_STATUS_TYPE_ERROR,
    CURAND_STATUS_OUT_OF_RANGE,
    CURAND_STATUS_LENGTH_NOT_MULTIPLE,
    CURAND_STATUS_DOUBLE_PRECISION_REQUIRED,
    CURAND_STATUS_LAUNCH_FAILURE = 201,
    CURAND_STATUS_PREEXISTING_FAILURE,
    CURAND_STATUS_INITIALIZATION_FAILED,
    CURAND_STATUS_ARCH_MISMATCH,
    CURAND_STATUS_INTERNAL_ERROR = 999
} curandStatus_t;

typedef enum curandRngType { CURAND_RNG_PSEUDO_DEFAULT = 100, CURAND_RNG_PSEUDO_XORWOW } curandRngType_t;

typedef struct curandGenerator_st {
    enum { subsequences = 4096 };
    bool is_for_host, is_started;
    unsigned long long seed, offset; /* the offset counts draws, each of which is one value or a pair of normal ones */
    cudaStream_t stream;
    curandStateXORWOW states[subsequences];

    void start() {
        curandStateXORWOW state;
        curand_init(seed, 0, offset / subsequences, &state);
        for (unsigned i = 0; i < subsequences; i++, skipahead_sequence(1, &state)) {
            states[i] = state;
            if (i < offset % subsequences)
                curand(&states[i]);
        }
        is_started = true;
    }
} * curandGenerator_t;

/* `draw` makes one Drawn, which is one T or a pair of them, from a state. */
template <class Drawn, class T, class Draw>
static inline curandStatus_t __lathe_generate(curandGenerator_t generator, T *output, size_t count, Draw draw) {
    if (!generator)
        return CURAND_STATUS_NOT_INITIALIZED;
    if (count * sizeof(T) % sizeof(Drawn))
        return CURAND_STATUS_LENGTH_NOT_MULTIPLE;
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    if (!generator->is_for_host && (cudaStreamIsCapturing(generator->stream, &capture) || capture))
        return CURAND_STATUS_LAUNCH_FAILURE;
    Drawn *values = (Drawn *)calloc(count + 1, sizeof(T));
    if (!values)
        return CURAND_STATUS_ALLOCATION_FAILED;
    if (!generator->is_started)
        generator->start();
    for (size_t i = 0; i < count * sizeof(T) / sizeof(Drawn); i++)
        values[i] = draw(&generator->states[generator->offset++ % generator->subsequences]);
    cudaError_t error = cudaSuccess;
    if (generator->is_for_host)
        memcpy(output, values, count * sizeof(T));
    else
        error = cudaMemcpyAsync(output, values, count * sizeof(T), cudaMemcpyHostToDevice, generator->stream);
    free(values);
    return error ? CURAND_STATUS_LAUNCH_FAILURE : CURAND_STATUS_SUCCESS;
}

static inline curandStatus_t curandCreateGenerator(curandGenerator_t *generator, curandRngType_t type) {
    if (type != CURAND_RNG_PSEUDO_DEFAULT && type != CURAND_RNG_PSEUDO_XORWOW)
        return CURAND_STATUS_TYPE_ERROR;
    *generator = (curandGenerator_t)calloc(1, sizeof **generator);
    return *generator ? CURAND_STATUS_SUCCESS : CURAND_STATUS_ALLOCATION_FAILED;
}

static inline curandStatus_t curandCreateGeneratorHost(curandGenerator_t *generator, curandRngType_t type) {
    curandStatus_t status = curandCreateGenerator(generator, type);
    if (!status)
        (*generator)->is_for_host = true;
    return status;
}

static inline curandStatus_t curandDestroyGenerator(curandGenerator_t generator) {
    free(generator);
    return generator ? CURAND_STATUS_SUCCESS : CURAND_STATUS_NOT_INITIALIZED;
}

/* As in CUDA, a new seed keeps the offset, and the seed that is set already changes nothing. */
static inline curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t generator, unsigned long long seed) {
    if (!generator)
        return CURAND_STATUS_NOT_INITIALIZED;

    if (seed != generator->seed)
        generator->is_started = false;
    generator->seed = seed;
    return CURAND_STATUS_SUCCESS;
}

static inline curandStatus_t curandSetGeneratorOffset(curandGenerator_t generator, unsigned long long offset) {
    if (!generator)
        return CURAND_STATUS_NOT_INITIALIZED;

    generator->is_started = false;
    generator->offset = offset;
    return CURAND_STATUS_SUCCESS;
}

static inline curandStatus_t curandSetStream(curandGenerator_t generator, cudaStream_t stream) {
    if (!generator)
        return CURAND_STATUS_NOT_INITIALIZED;

    generator->stream = stream;
    return CURAND_STATUS_SUCCESS;
}

#define __LATHE_GENERATE_UNIFORM(name, T, one)                                                                         \
    static inline curandStatus_t name(curandGenerator_t generator, T *output, size_t count) {                          \
        return __lathe_generate<T>(generator, output, count, [](curandStateXORWOW *state) { return one(state); });     \
    }
__LATHE_GENERATE_UNIFORM(curandGenerate, unsigned, curand)
__LATHE_GENERATE_UNIFORM(curandGenerateUniform, float, curand_uniform)
__LATHE_GENERATE_UNIFORM(curandGenerateUniformDouble, double, curand_uniform_double)

#define __LATHE_GENERATE_NORMAL(name, T, two, shape)                                                                   \
    static inline curandStatus_t name(curandGenerator_t generator, T *output, size_t count, T mean, T deviation) {     \
        return __lathe_generate<T##2>(generator, output, count, [=](curandStateXORWOW *state) {                        \
            T##2 pair = two(state);                                                                                    \
            return make_##T##2(shape(mean + deviation * pair.x), shape(mean + deviation * pair.y));                    \
        });                                                                                                            \
    }
__LATHE_GENERATE_NORMAL(curandGenerateNormal, float, curand_normal2, +)
__LATHE_GENERATE_NORMAL(curandGenerateNormalDouble, double, curand_normal2_double, +)
__LATHE_GENERATE_NORMAL(curandGenerateLogNormal, float, curand_normal2, expf)
__LATHE_GENERATE_NORMAL(curandGenerateLogNormalDouble, double, curand_normal2_double, exp)
#endif
