/* Textures and surfaces, sampled in software from ordinary device memory by the rules of the programming guide's
 * "Texture Fetching". An object is the address of its descriptor, and so is the handle of a reference. */
#pragma once

static __LATHE_DEVICE const __lathe_texture &__lathe_descriptor(unsigned long long object) {
    return *(const __lathe_texture *)(const __attribute__((address_space(1))) void *)object;
}

static __LATHE_DEVICE char *__lathe_texel_row(const __lathe_texture &t, int y, int z) {
    return (char *)(__attribute__((address_space(1))) void *)(size_t)t.data + z * t.slice_bytes + y * t.row_bytes;
}

/* A stored channel as the 32 bits that a fetch gives. */
static inline __device__ unsigned __lathe_widen_channel(const __lathe_texture &t, const char *at) {
    if (t.channel_bytes == 4)
        return *(const unsigned *)at;

    unsigned bits = 8 * t.channel_bytes, raw = bits == 8 ? *(const unsigned char *)at : *(const unsigned short *)at;
    float real;
    if (t.kind == cudaChannelFormatKindFloat) {
        asm("cvt.f32.f16 %0, %1;" : "=f"(real) : "h"((unsigned short)raw));
        return __float_as_uint(real);
    }

    bool is_signed = t.kind == cudaChannelFormatKindSigned;
    int value = is_signed ? (int)(raw << (32 - bits)) >> (32 - bits) : raw;
    return t.normalized_values ? __float_as_uint(fmaxf(value / (float)((1 << (bits - is_signed)) - 1), -1)) : value;
}

/* A negative index lies outside, and gives the border. */
template <class T>
static __LATHE_DEVICE T __lathe_texel_at(const __lathe_texture &t, int x, int y, int z) {
    typedef __lathe_texel<T> Texel;
    typedef typename Texel::Channel Channel;
    bool inside = (x | y | z) >= 0;
    const char *row = __lathe_texel_row(t, y, z);
    if (inside && t.stored_bytes == sizeof(T) && t.channels == Texel::channels)
        return ((const T *)row)[x];

    T texel;
    for (int c = 0; c < Texel::channels; c++) {
        unsigned bits = 0;
        if (!inside)
            bits = __float_as_uint(t.border[c]);
        else if (c < t.channels)
            bits = __lathe_widen_channel(t, row + ((size_t)x * t.channels + c) * t.channel_bytes);
        ((Channel *)&texel)[c] =
            (int)Texel::kind == cudaChannelFormatKindFloat ? (Channel)__uint_as_float(bits) : (Channel)bits;
    }
    return texel;
}

/* The index along an axis after its addressing mode. */
static __LATHE_DEVICE int __lathe_texel_index(const __lathe_texture &t, int axis, float whole) {
    int extent = t.extent[axis], mode = t.address_mode[axis], index = __float2int_rz(whole);
    if ((unsigned)index < (unsigned)extent)
        return index;

    if (mode == cudaAddressModeClamp)
        return index < 0 ? 0 : extent - 1;
    if (mode == cudaAddressModeBorder || extent == 0)
        return -1;

    int period = mode == cudaAddressModeWrap ? extent : 2 * extent;
    index = (index % period + period) % period;
    return index < extent ? index : period - 1 - index;
}

/* The first `rank` coordinates are filtered; `layer` picks a slice. */
template <class T, int rank>
static __LATHE_DEVICE T __lathe_sample(unsigned long long object, float x, float y = 0, float z = 0, int layer = 0) {
    typedef __lathe_texel<T> Texel;
    const __lathe_texture &t = __lathe_descriptor(object);
    bool filtered = (int)Texel::kind == cudaChannelFormatKindFloat && t.linear_filter;

    float place[3] = {x, y, z}, weight[3];
    int low[3] = {0, 0, min(max(layer, 0), t.extent[2] - 1)}, high[3];
#pragma unroll
    for (int axis = 0; axis < rank; axis++) {
        float at = place[axis] * (t.normalized_coordinates ? t.extent[axis] : 1) - (filtered ? 0.5F : 0);
        float whole = floorf(at);
        weight[axis] = rintf((at - whole) * 256) / 256; /* the hardware keeps eight fractional bits */
        low[axis] = __lathe_texel_index(t, axis, whole);
        high[axis] = filtered ? __lathe_texel_index(t, axis, whole + 1) : 0;
    }

    if (!filtered)
        return __lathe_texel_at<T>(t, low[0], low[1], low[2]);

    T sum = T();
#pragma nounroll
    for (int corner = 0; corner < 1 << rank; corner++) {
        int index[3] = {low[0], low[1], low[2]};
        float share = 1;
#pragma unroll
        for (int axis = 0; axis < rank; axis++) {
            share *= corner >> axis & 1 ? weight[axis] : 1 - weight[axis];
            index[axis] = corner >> axis & 1 ? high[axis] : low[axis];
        }

        T texel = __lathe_texel_at<T>(t, index[0], index[1], index[2]);
        for (int c = 0; c < Texel::channels && share != 0; c++)
            ((typename Texel::Channel *)&sum)[c] += share * ((typename Texel::Channel *)&texel)[c];
    }
    return sum;
}

template <class T>
static __LATHE_DEVICE T __lathe_fetch(unsigned long long object, int x) {
    const __lathe_texture &t = __lathe_descriptor(object);
    return (unsigned)x < (unsigned)t.extent[0] ? __lathe_texel_at<T>(t, x, 0, 0) : T();
}

/* The face that a direction points at, and the place on that face. */
template <class T>
static __LATHE_DEVICE T __lathe_sample_cube(unsigned long long object, float x, float y, float z) {
    int axis = 2;
    float major = z, s = z < 0 ? -x : x, t = -y;
    if (fabsf(x) > fabsf(y) && fabsf(x) > fabsf(z)) {
        axis = 0;
        major = x;
        s = x < 0 ? z : -z;
    } else if (fabsf(y) > fabsf(z)) {
        axis = 1;
        major = y;
        s = x;
        t = y < 0 ? -z : z;
    }

    return __lathe_sample<T, 2>(object, (s / fabsf(major) + 1) / 2, (t / fabsf(major) + 1) / 2, 0,
                                2 * axis + (major < 0));
}

template <class T, cudaTextureReadMode mode>
struct __lathe_read {
    typedef T type;
};
template <class T>
struct __lathe_read<T, cudaReadModeNormalizedFloat> {
    typedef typename __lathe_texel<T>::Float type;
};

template <class Reference>
static __LATHE_DEVICE unsigned long long __lathe_handle(Reference reference) {
    unsigned long long object = 0;
#ifdef __CUDA_ARCH__
    asm("mov.b64 %0, %1;" : "=l"(object) : "l"(reference));
#endif
    return object;
}

#define __LATHE_LIST(...) __VA_ARGS__
#define __LATHE_TEXTURE_FUNCTION(name, parameters, ...)                                                                \
    template <class T>                                                                                                 \
    __LATHE_FUNCTION(T, name, (cudaTextureObject_t object, __LATHE_LIST parameters), __VA_ARGS__)                      \
    template <class T>                                                                                                 \
    __LATHE_FUNCTION(void, name, (T * result, cudaTextureObject_t object, __LATHE_LIST parameters),                    \
                     (void)(*result = __VA_ARGS__))                                                                    \
    template <class Stored, int shape, cudaTextureReadMode mode, class T = typename __lathe_read<Stored, mode>::type>  \
    static __LATHE_DEVICE T name(texture<Stored, shape, mode> reference, __LATHE_LIST parameters) {                    \
        cudaTextureObject_t object = __lathe_handle(reference);                                                        \
        return __VA_ARGS__;                                                                                            \
    }

__LATHE_TEXTURE_FUNCTION(tex1Dfetch, (int x), __lathe_fetch<T>(object, x))
__LATHE_TEXTURE_FUNCTION(tex1D, (float x), __lathe_sample<T, 1>(object, x))
__LATHE_TEXTURE_FUNCTION(tex2D, (float x, float y), __lathe_sample<T, 2>(object, x, y))
__LATHE_TEXTURE_FUNCTION(tex3D, (float x, float y, float z), __lathe_sample<T, 3>(object, x, y, z))
__LATHE_TEXTURE_FUNCTION(tex1DLayered, (float x, int layer), __lathe_sample<T, 1>(object, x, 0, 0, layer))
__LATHE_TEXTURE_FUNCTION(tex2DLayered, (float x, float y, int layer), __lathe_sample<T, 2>(object, x, y, 0, layer))
__LATHE_TEXTURE_FUNCTION(texCubemap, (float x, float y, float z), __lathe_sample_cube<T>(object, x, y, z))

/* Surfaces count x in bytes. Null means that the access is dropped. */
template <class T>
static __LATHE_DEVICE T *__lathe_surface_at(unsigned long long object, cudaSurfaceBoundaryMode mode, int x, int y = 0,
                                            int z = 0) {
    const __lathe_texture &t = __lathe_descriptor(object);
    int near_x = min(max(x, 0), t.extent[0] * t.channels * t.channel_bytes - (int)sizeof(T));
    int near_y = min(max(y, 0), t.extent[1] - 1), near_z = min(max(z, 0), t.extent[2] - 1);

    if (mode == cudaBoundaryModeClamp || (x == near_x && y == near_y && z == near_z))
        return (T *)(__lathe_texel_row(t, near_y, near_z) + near_x);
    if (mode == cudaBoundaryModeTrap)
        __trap();
    return 0;
}

#define __LATHE_SURFACE_ACCESS(name, Surface, object, parameters, ...)                                                 \
    static __LATHE_DEVICE void name##read(T *result, Surface handle, __LATHE_LIST parameters,                          \
                                          cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {                       \
        T *at = __lathe_surface_at<T>(object, mode, __VA_ARGS__);                                                      \
        *result = at ? *at : T();                                                                                      \
    }
#define __LATHE_SURFACE_WRITE(name, Surface, object, parameters, ...)                                                  \
    static __LATHE_DEVICE void name##write(T value, Surface handle, __LATHE_LIST parameters,                           \
                                           cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {                      \
        if (T *at = __lathe_surface_at<T>(object, mode, __VA_ARGS__))                                                  \
            *at = value;                                                                                               \
    }
#define __LATHE_SURFACE_FUNCTIONS(name, parameters, ...)                                                               \
    template <class T>                                                                                                 \
    __LATHE_SURFACE_ACCESS(name, cudaSurfaceObject_t, handle, parameters, __VA_ARGS__)                                 \
    template <class T>                                                                                                 \
    __LATHE_SURFACE_WRITE(name, cudaSurfaceObject_t, handle, parameters, __VA_ARGS__)                                  \
    template <class T, int shape>                                                                                      \
    __LATHE_SURFACE_ACCESS(name, __lathe_surface<shape>, __lathe_handle(handle), parameters, __VA_ARGS__)              \
    template <class T, int shape>                                                                                      \
    __LATHE_SURFACE_WRITE(name, __lathe_surface<shape>, __lathe_handle(handle), parameters, __VA_ARGS__)               \
    template <class T, class Surface>                                                                                  \
    static __LATHE_DEVICE T name##read(Surface handle, __LATHE_LIST parameters,                                        \
                                       cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {                          \
        T *at = __lathe_surface_at<T>(__lathe_handle(handle), mode, __VA_ARGS__);                                      \
        return at ? *at : T();                                                                                         \
    }

template <int shape>
using __lathe_surface = surface<void, shape>;

__LATHE_SURFACE_FUNCTIONS(surf1D, (int x), x)
__LATHE_SURFACE_FUNCTIONS(surf2D, (int x, int y), x, y)
__LATHE_SURFACE_FUNCTIONS(surf3D, (int x, int y, int z), x, y, z)
__LATHE_SURFACE_FUNCTIONS(surf2DLayered, (int x, int y, int layer), x, y, layer)
