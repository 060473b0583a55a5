/* What CUDA has since dropped: texture references, symbols by name, shuffles without a mask, and launches in three
 * calls. */
#include "check.h"

__constant__ float place;
texture<int> numbers;
static texture<float, 2> image;

__global__ void gather(float *out, int shift) {
    out[threadIdx.x] = __shfl_down(tex1Dfetch(numbers, threadIdx.x), shift) + tex2D(image, place, place);
}

int main() {
    int *values = managed<int>(32), shift = 1;
    float *out = managed<float>(32), corners[] = {0, 100, 200, 300};
    for (int i = 0; i < 32; i++)
        values[i] = i * i;
    const float middle = 0.5F;
    OK(cudaMemcpyToSymbol("place", &middle, sizeof middle));
    cudaArray *array;
    OK(cudaMallocArray(&array, &image.channelDesc, 2, 2));
    OK(cudaMemcpyToArray(array, 0, 0, corners, sizeof corners, cudaMemcpyHostToDevice));
    image.normalized = true;
    image.filterMode = cudaFilterModeLinear;
    OK(cudaBindTextureToArray(image, array));
    OK(cudaBindTexture(NULL, numbers, values, 32 * sizeof(int)));
    OK(cudaConfigureCall(1, 32));
    OK(cudaSetupArgument(&out, sizeof out, 0));
    OK(cudaSetupArgument(&shift, sizeof shift, sizeof out));
    OK(cudaLaunch((const void *)gather));
    OK(cudaThreadSynchronize());
    CHECK(out[0] == 151 && out[30] == 31 * 31 + 150 && out[31] == out[30]);
    image.filterMode = cudaFilterModePoint; /* counts without another bind */
    gather<<<1, 32>>>(out, 0);
    wait_for_kernels();
    CHECK(out[0] == 300);
    OK(cudaUnbindTexture(numbers));
    return verdict();
}
