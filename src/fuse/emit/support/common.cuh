#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Passes of many steps are made of warp shuffles, which only NVIDIA's compiler makes fast. */
#if !defined(LATHE_WITH_PASSES) && defined(__NVCC__)
#define LATHE_WITH_PASSES 1
#elif !defined(LATHE_WITH_PASSES)
#define LATHE_WITH_PASSES 0
#endif

#define LATHE_QUOTE(...) #__VA_ARGS__
#define LATHE_TEXT(...) LATHE_QUOTE(__VA_ARGS__)
#define LATHE_FROZEN(macro, ...)                                                                                       \
    static_assert(lathe_fused::same_text(LATHE_TEXT(macro), LATHE_TEXT(__VA_ARGS__)),                                  \
                  #macro " has changed since the kernels were fused: run lathe fuse again")
#define LATHE_NEED(...)                                                                                                \
    if (!(__VA_ARGS__))                                                                                                \
    return lathe_fused::unproved(#__VA_ARGS__)
#define LATHE_STEPS_NEED(...)                                                                                          \
    if (!(__VA_ARGS__))                                                                                                \
    return lathe_fused::steps_unproved(#__VA_ARGS__)

namespace lathe_fused {

constexpr bool same_text(const char *a, const char *b) {
    return *a == *b && (!*a || same_text(a + 1, b + 1));
}

inline bool unproved(const char *condition) {
    if (getenv("LATHE_FUSE_TRACE"))
        fprintf(stderr, "[UNFUSED] the original launches run, since this does not hold: %s\n", condition);
    return false;
}

inline bool steps_unproved(const char *condition) {
    if (getenv("LATHE_FUSE_TRACE"))
        fprintf(stderr, "[UNFUSED] steps run without passes, since this does not hold: %s\n", condition);
    return false;
}

template <class T>
inline bool same_bits(const T &a, const T &b) {
    return !memcmp(&a, &b, sizeof a);
}

inline bool has_extents(dim3 shape, long long x, long long y, long long z) {
    return shape.x == x && shape.y == y && shape.z == z;
}

template <class T>
inline bool fits_int(T number) {
    return (double)number > -2e9 && (double)number < 2e9;
}

template <class T>
inline T read_constant(const T &symbol) {
    T value;
    cudaMemcpyFromSymbol(&value, symbol, sizeof value);
    return value;
}

/* Whether a[a_first..a_last] and b[b_first..b_last] have no byte in common. */
template <class A, class B>
inline bool are_apart(const A *a, long long a_first, long long a_last, const B *b, long long b_first,
                      long long b_last) {
    return (size_t)(a + a_last + 1) <= (size_t)(b + b_first) || (size_t)(b + b_last + 1) <= (size_t)(a + a_first);
}

__host__ __device__ inline long long quotient(long long a, long long b) {
    return b ? a / b : 0;
}

__host__ __device__ inline long long least(long long a, long long b) {
    return a < b ? a : b;
}

__host__ __device__ inline long long greatest(long long a, long long b) {
    return a > b ? a : b;
}

/* Takes whole rows out of an index, and returns how many. */
__device__ inline int take_rows(int &index, int stride) {
    int rows = index >= 0 ? index / stride : -1 - (-1 - index) / stride;
    index -= rows * stride;
    return rows;
}

/* What stands between <<< and >>>. */
struct LatheShape {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
    LatheShape(dim3 blocks, dim3 threads, size_t bytes = 0, cudaStream_t queue = 0)
        : grid(blocks), block(threads), shared_bytes(bytes), stream(queue) {}
};

/* A launch that CUDA would refuse is never deferred, so that its error shows where the program expects it. */
struct LatheLimits {
    cudaFuncAttributes attributes;
    bool is_known;
    bool allow(const void *kernel, const LatheShape &shape) {
        if (!is_known || shape.shared_bytes) /* the program can change how much shared memory a kernel may have */
            is_known = cudaFuncGetAttributes(&attributes, kernel) == cudaSuccess;

        const dim3 grid = shape.grid, block = shape.block;
        const double threads = (double)block.x * block.y * block.z;
        const bool is_grid_valid = grid.x - 1 < 0x7fffffff && grid.y - 1 < 65535 && grid.z - 1 < 65535;
        const bool is_block_valid = threads >= 1 && threads <= attributes.maxThreadsPerBlock && block.z <= 64;
        return is_known && is_grid_valid && is_block_valid &&
               shape.shared_bytes <= (size_t)attributes.maxDynamicSharedSizeBytes;
    }
};

/* The arguments of a launch that waits for the rest of its region. */
template <class Call>
struct LatheRecord {
    alignas(Call) unsigned char bytes[sizeof(Call)];
    void set(const Call &call) { memcpy(bytes, (const void *)&call, sizeof call); }
    Call *operator->() { return (Call *)bytes; }
    Call &operator*() { return *(Call *)bytes; }
};

/* A point's own element of an array, while it is in a register. */
template <class T>
struct LatheCell {
    T value;
    bool is_set;

    __device__ T set(T given) {
        is_set = true;
        return value = given;
    }

    __device__ T get(const T *in_memory) const {
        T result = value;
        if (!is_set)
            result = *in_memory;
        return result;
    }
};

/* The points of a new kernel, and the part of them that is inside: so far from every boundary that no guard fails. */
struct LatheBox {
    int first[3], end[3], inside_first[3], inside_end[3];

    void clear() {
        for (int axis = 0; axis < 3; axis++) {
            first[axis] = inside_end[axis] = 2000000000;
            end[axis] = inside_first[axis] = -2000000000;
        }
    }

    void cover(int axis, long long from, long long to) {
        first[axis] = (int)greatest(least(first[axis], from), -2000000000);
        end[axis] = (int)least(greatest(end[axis], to), 2000000000);
    }

    void inside_from(int axis, long long from) {
        inside_first[axis] = (int)least(greatest(inside_first[axis], from), 2000000000);
    }

    void inside_to(int axis, long long to) {
        inside_end[axis] = (int)greatest(least(inside_end[axis], to), -2000000000);
    }

    double volume() const {
        return ((double)end[0] - first[0]) * ((double)end[1] - first[1]) * ((double)end[2] - first[2]);
    }

    long long blocks(int axis, int points) const {
        return greatest(1, ((long long)end[axis] - first[axis] + points - 1) / points);
    }

    __device__ bool is_inside(int axis, int from, int count) const {
        return from >= inside_first[axis] && from + count <= inside_end[axis];
    }
};

} // namespace lathe_fused
