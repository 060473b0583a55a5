#include "check.h"

struct Objects {
    cudaTextureObject_t linear, point, filtered, wrapped, border, bytes;
    cudaSurfaceObject_t surface;
};

/* clang-format off */
#define SAMPLES(X) \
    X(tex1Dfetch<float>(o.linear, 5), 11) X(tex1Dfetch<float>(o.linear, 12), 0) \
    X(tex2D<float>(o.point, 2.9F, 1), 12) X(tex2D<float>(o.point, -4, 9), 20) \
    X(tex2D<float>(o.filtered, 1.75F, 1), 6.25) X(tex2D<float>(o.filtered, 9, 0.5F), 3) \
    X(tex2D<float>(o.wrapped, 1.3F, -0.1F), 21) X(tex2D<float>(o.border, 4, 0), 0) \
    X(tex1Dfetch<float4>(o.bytes, 0).y, 0.2) X(surf2Dread<float>(o.surface, 4, 2), 21) \
    X(surf2Dread<float>(o.surface, 64, 2, cudaBoundaryModeZero), 0)
/* clang-format on */

__global__ void sample(Objects o, float *out) {
#define STORE(expression, expected) *out++ = expression;
    SAMPLES(STORE)
    surf2Dwrite(-1.0F, o.surface, 0, 1);
}

static cudaTextureObject_t create(const cudaResourceDesc &resource, cudaTextureAddressMode edge = cudaAddressModeClamp,
                                  cudaTextureFilterMode filter = cudaFilterModePoint, bool fractions = false) {
    cudaTextureDesc sampling = {};
    sampling.addressMode[0] = sampling.addressMode[1] = edge;
    sampling.normalizedCoords = edge == cudaAddressModeWrap;
    sampling.filterMode = filter;
    sampling.readMode = fractions ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
    cudaTextureObject_t object = 0;
    OK(cudaCreateTextureObject(&object, &resource, &sampling, NULL));
    return object;
}

template <class T>
static cudaResourceDesc linear_resource(const T *values, size_t size) {
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear.desc = cudaCreateChannelDesc<T>();
    resource.res.linear.sizeInBytes = size;
    OK(cudaMalloc(&resource.res.linear.devPtr, size));
    OK(cudaMemcpy(resource.res.linear.devPtr, values, size, cudaMemcpyHostToDevice));
    return resource;
}

int main() {
    float image[3][4] = {{0, 1, 2, 3}, {10, 11, 12, 13}, {20, 21, 22, 23}}, *out = managed<float>(16);
    uchar4 colour = {255, 51, 0, 0};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc array = {cudaResourceTypeArray};
    OK(cudaMallocArray(&array.res.array.array, &format, 4, 3, cudaArraySurfaceLoadStore));
    OK(cudaMemcpy2DToArray(array.res.array.array, 0, 0, image, 16, 16, 3, cudaMemcpyHostToDevice));
    Objects o = {create(linear_resource(image[0], sizeof image)),
                 create(array),
                 create(array, cudaAddressModeClamp, cudaFilterModeLinear),
                 create(array, cudaAddressModeWrap),
                 create(array, cudaAddressModeBorder),
                 create(linear_resource(&colour, sizeof colour), cudaAddressModeClamp, cudaFilterModePoint, true)};
    OK(cudaCreateSurfaceObject(&o.surface, &array));
    sample<<<1, 1>>>(o, out);
    wait_for_kernels();
#define COMPARE(expression, expected) NEAR(*out, expected, 1e-6), out++;
    SAMPLES(COMPARE)
    OK(cudaMemcpy2DFromArray(image, 16, array.res.array.array, 0, 0, 16, 3, cudaMemcpyDeviceToHost));
    CHECK(image[1][0] == -1 && image[1][1] == 11);
    OK(cudaDestroyTextureObject(o.point));
    OK(cudaFreeArray(array.res.array.array));
    return verdict();
}
