/* Channel formats of C++ types, and the texture and surface references that CUDA had until version 12. */
#pragma once

/* `Float` is what a normalised read of the type gives. */
template <class T>
struct __lathe_texel {
    enum { channels = 0, kind = cudaChannelFormatKindNone };
    typedef T Channel;
    typedef T Float;
};

#define __LATHE_TEXEL(T, C, count, format, F)                                                                          \
    template <>                                                                                                        \
    struct __lathe_texel<T> {                                                                                          \
        enum { channels = count, kind = cudaChannelFormatKind##format };                                               \
        typedef C Channel;                                                                                             \
        typedef F Float;                                                                                               \
    };
#define __LATHE_TEXELS(name, C, format)                                                                                \
    __LATHE_TEXEL(C, C, 1, format, float)                                                                              \
    __LATHE_TEXEL(name##1, C, 1, format, float1)                                                                       \
    __LATHE_TEXEL(name##2, C, 2, format, float2) __LATHE_TEXEL(name##4, C, 4, format, float4)

__LATHE_TEXEL(char, char, 1, Signed, float)
__LATHE_TEXELS(char, signed char, Signed)
__LATHE_TEXELS(uchar, unsigned char, Unsigned)
__LATHE_TEXELS(short, short, Signed)
__LATHE_TEXELS(ushort, unsigned short, Unsigned)
__LATHE_TEXELS(int, int, Signed)
__LATHE_TEXELS(uint, unsigned, Unsigned)
__LATHE_TEXELS(float, float, Float)

static inline cudaChannelFormatDesc __lathe_channels(int count, int bits, int kind) {
    cudaChannelFormatDesc format = {bits * (count > 0), bits * (count > 1), bits * (count > 2), bits * (count > 3),
                                    (cudaChannelFormatKind)kind};
    return format;
}

template <class T>
inline cudaChannelFormatDesc cudaCreateChannelDesc() {
    typedef __lathe_texel<T> Texel;
    return __lathe_channels(Texel::channels, 8 * sizeof(typename Texel::Channel), Texel::kind);
}
static inline cudaChannelFormatDesc cudaCreateChannelDescHalf() {
    return __lathe_channels(1, 16, cudaChannelFormatKindFloat);
}
static inline cudaChannelFormatDesc cudaCreateChannelDescHalf2() {
    return __lathe_channels(2, 16, cudaChannelFormatKindFloat);
}
static inline cudaChannelFormatDesc cudaCreateChannelDescHalf4() {
    return __lathe_channels(4, 16, cudaChannelFormatKindFloat);
}

#ifdef __LATHE_DEVICE_CODE__
#define __LATHE_REFERENCE(kind) __attribute__((device_builtin_##kind##_type))
#else
#define __LATHE_REFERENCE(kind)
#endif

template <class T, int shape = cudaTextureType1D, cudaTextureReadMode mode = cudaReadModeElementType>
struct __LATHE_REFERENCE(texture) texture : textureReference {
#ifndef __CUDA_ARCH__
    texture(int normalize = 0, cudaTextureFilterMode filter = cudaFilterModePoint,
            cudaTextureAddressMode edge = cudaAddressModeClamp,
            cudaChannelFormatDesc format = cudaCreateChannelDesc<T>()) {
        normalized = normalize;
        filterMode = filter;
        addressMode[0] = addressMode[1] = addressMode[2] = edge;
        channelDesc = format;
        __readMode = mode;
    }
#endif
};

template <class T, int shape = cudaSurfaceType1D>
struct __LATHE_REFERENCE(surface) surface : surfaceReference {};

static inline cudaError_t cudaBindTexture(size_t *offset, const textureReference &reference, const void *pointer,
                                          const cudaChannelFormatDesc &format, size_t size = ~0U) {
    return cudaBindTexture(offset, &reference, pointer, &format, size);
}
static inline cudaError_t cudaBindTexture(size_t *offset, const textureReference &reference, const void *pointer,
                                          size_t size = ~0U) {
    return cudaBindTexture(offset, &reference, pointer, &reference.channelDesc, size);
}
static inline cudaError_t cudaBindTexture2D(size_t *offset, const textureReference &reference, const void *pointer,
                                            const cudaChannelFormatDesc &format, size_t width, size_t height,
                                            size_t pitch) {
    return cudaBindTexture2D(offset, &reference, pointer, &format, width, height, pitch);
}
static inline cudaError_t cudaBindTexture2D(size_t *offset, const textureReference &reference, const void *pointer,
                                            size_t width, size_t height, size_t pitch) {
    return cudaBindTexture2D(offset, &reference, pointer, &reference.channelDesc, width, height, pitch);
}
static inline cudaError_t cudaBindTextureToArray(const textureReference &reference, cudaArray_const_t array,
                                                 const cudaChannelFormatDesc &format) {
    return cudaBindTextureToArray(&reference, array, &format);
}
static inline cudaError_t cudaBindTextureToArray(const textureReference &reference, cudaArray_const_t array) {
    return cudaBindTextureToArray(&reference, array, 0);
}
static inline cudaError_t cudaUnbindTexture(const textureReference &reference) {
    return cudaUnbindTexture(&reference);
}
static inline cudaError_t cudaBindSurfaceToArray(const surfaceReference &reference, cudaArray_const_t array,
                                                 const cudaChannelFormatDesc &format) {
    return cudaBindSurfaceToArray(&reference, array, &format);
}
static inline cudaError_t cudaBindSurfaceToArray(const surfaceReference &reference, cudaArray_const_t array) {
    return cudaBindSurfaceToArray(&reference, array, 0);
}
