/* cuRAND's interfaces give the numbers that CUDA's do. */
#include <curand.h>
#include <curand_kernel.h>

#include "check.h"

template <class State>
__device__ void draw(double *out) {
    State state;
    curand_init(0x123456789ULL, 1000003, 77, &state);
    out[0] = curand(&state);
    out[1] = curand(&state);
    out[2] = curand_uniform(&state);
    out[3] = curand_uniform_double(&state);
    out[4] = curand_normal(&state);
    out[5] = curand_normal(&state);
    out[6] = curand_normal_double(&state);
    out[7] = curand(&state);
}

__global__ void draw_both(double *out) {
    draw<curandState>(out);
    draw<curandStatePhilox4_32_10_t>(out + 8);
}

static void from_the_host() {
    curandGenerator_t generator;
    float *values = managed<float>(10000);
    OK(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT));
    OK(curandSetPseudoRandomGeneratorSeed(generator, 1234));
    OK(curandGenerateNormal(generator, values, 10000, 1, 2));
    wait_for_kernels();
    NEAR(values[1], -2.6032, 1e-4), NEAR(values[9999], 1.7743, 1e-4);
    OK(curandSetGeneratorOffset(generator, 5000));
    for (int i = 0; i < 2; i++)
        OK(curandGenerateUniform(generator, values, 10000));
    wait_for_kernels();
    NEAR(values[0], 0.06520, 1e-5), NEAR(values[9999], 0.75068, 1e-5);
    OK(curandSetPseudoRandomGeneratorSeed(generator, 5));
    OK(curandSetGeneratorOffset(generator, 0));
    OK(curandGenerateNormal(generator, values, 200, 0, 1));
    OK(curandSetPseudoRandomGeneratorSeed(generator, 1234)); /* keeps the offset of 100 pairs */
    OK(curandGenerate(generator, (unsigned *)values, 1));
    wait_for_kernels();
    CHECK(*(unsigned *)values == 2980364088 && sizeof(curandState) == 48);
    CHECK(curandGenerateNormal(generator, values, 3, 0, 1) == CURAND_STATUS_LENGTH_NOT_MULTIPLE);
    OK(curandDestroyGenerator(generator));
}

int main() {
    from_the_host();
    const double xorwow[] = {654683120, 2347679249, 0.8559894, 0.5179384, 0.9129699, 0.5965521, -0.7991315, 3962163597};
    const double philox[] = {3573512708, 1613286223, 0.7593514,  0.9380535,
                             -0.606825,  -1.077326,  -0.0197379, 1843647988};
    double *out = managed<double>(16);
    draw_both<<<1, 1>>>(out);
    wait_for_kernels();
    for (int i = 0; i < 8; i++) {
        NEAR(out[i], xorwow[i], 2e-6);
        NEAR(out[8 + i], philox[i], 2e-6);
    }
    return verdict();
}
