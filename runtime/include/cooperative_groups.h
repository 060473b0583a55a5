/* Cooperative groups: the grid, the block, its tiles, and the threads of a warp that are active together. */
#ifndef _COOPERATIVE_GROUPS_H_
#define _COOPERATIVE_GROUPS_H_

#include "cuda_runtime.h"

#ifdef __LATHE_DEVICE_CODE__
namespace cooperative_groups {
namespace details {
/* The runtime knows a kernel that synchronizes its grid by this name, and launches it only if all its blocks can run.
 */
static __device__ unsigned __lathe_grid_barrier;

__LATHE_DEVICE unsigned rank_in_block() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__LATHE_DEVICE unsigned block_size() {
    return blockDim.x * blockDim.y * blockDim.z;
}

__LATHE_DEVICE unsigned tile_mask(unsigned size) {
    return size >= 32 ? ~0U : ((1U << size) - 1) << (rank_in_block() % 32 & ~(size - 1));
}

/* The hardware barrier of a tile of several warps. Tiles of different sizes may wait at the same time, so each is named
 * by its midpoint, which no other has. A block of over 512 threads has more tiles of 64 than there are such names. */
__LATHE_DEVICE unsigned tile_barrier(unsigned size) {
    unsigned tile = rank_in_block() / size, spacing = block_size() <= 512 ? 32 : 64;
    if (size == spacing)
        return 15 - tile;
    return (tile * size + size / 2) / spacing;
}

/* Applies a 32-bit shuffle to each word of any value. */
template <class T, class Shuffle>
__LATHE_DEVICE T shuffle_words(T value, Shuffle shuffle) {
    int words[(sizeof(T) + 3) / 4] = {};
    __builtin_memcpy(words, &value, sizeof value);
    for (int &word : words)
        word = shuffle(word);
    __builtin_memcpy(&value, words, sizeof value);
    return value;
}
} // namespace details

/* Any group but the grid: the lanes of `mask`, or with a mask of 0 the whole block. */
class thread_group {
  public:
    __LATHE_DEVICE explicit thread_group(unsigned mask) : __mask(mask) {}
    __LATHE_DEVICE unsigned size() const { return __mask ? __popc(__mask) : details::block_size(); }
    __LATHE_DEVICE unsigned num_threads() const { return size(); }
    __LATHE_DEVICE unsigned thread_rank() const {
        return __mask ? __popc(__mask & ((1U << details::rank_in_block() % 32) - 1)) : details::rank_in_block();
    }
    __LATHE_DEVICE void sync() const { __mask ? __syncwarp(__mask) : __syncthreads(); }

    unsigned __mask;
};

class thread_block : public thread_group {
  public:
    __LATHE_DEVICE thread_block() : thread_group(0) {}
    static __LATHE_DEVICE unsigned size() { return details::block_size(); }
    static __LATHE_DEVICE unsigned num_threads() { return size(); }
    static __LATHE_DEVICE unsigned thread_rank() { return details::rank_in_block(); }
    static __LATHE_DEVICE void sync() { __syncthreads(); }
    static __LATHE_DEVICE dim3 group_index() { return blockIdx; }
    static __LATHE_DEVICE dim3 thread_index() { return threadIdx; }
    static __LATHE_DEVICE dim3 group_dim() { return blockDim; }
    static __LATHE_DEVICE dim3 dim_threads() { return blockDim; }
};

class grid_group {
  public:
    typedef unsigned long long Count;
    static __LATHE_DEVICE bool is_valid() { return true; }
    static __LATHE_DEVICE Count num_blocks() { return (Count)gridDim.x * gridDim.y * gridDim.z; }
    static __LATHE_DEVICE Count block_rank() {
        return ((Count)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    }
    static __LATHE_DEVICE Count size() { return num_blocks() * details::block_size(); }
    static __LATHE_DEVICE Count num_threads() { return size(); }
    static __LATHE_DEVICE Count thread_rank() {
        return block_rank() * details::block_size() + details::rank_in_block();
    }
    static __LATHE_DEVICE dim3 group_dim() { return gridDim; }
    static __LATHE_DEVICE dim3 dim_blocks() { return gridDim; }
    static __LATHE_DEVICE dim3 block_index() { return blockIdx; }

    /* The blocks together add 2^31 to the counter, so its top bit flips when the last one arrives. */
    static __LATHE_DEVICE void sync() {
        const unsigned top_bit = 1U << 31;
        __syncthreads();
        if (details::rank_in_block() == 0) {
            __threadfence();
            unsigned share = block_rank() == 0 ? top_bit - (unsigned)(num_blocks() - 1) : 1;
            unsigned before = atomicAdd(&details::__lathe_grid_barrier, share);
            while (!((before ^ *(volatile unsigned *)&details::__lathe_grid_barrier) & top_bit)) {
            }
            __threadfence();
        }
        __syncthreads();
    }
};

/* Some lanes of a warp, ranked in order. */
class coalesced_group : public thread_group {
  public:
    __LATHE_DEVICE explicit coalesced_group(unsigned mask, unsigned rank = 0, unsigned count = 1)
        : thread_group(mask), meta_rank(rank), meta_size(count) {}
    __LATHE_DEVICE unsigned meta_group_rank() const { return meta_rank; }
    __LATHE_DEVICE unsigned meta_group_size() const { return meta_size; }
    __LATHE_DEVICE void sync() const { __syncwarp(__mask); }
    __LATHE_DEVICE int any(int predicate) const { return __any_sync(__mask, predicate); }
    __LATHE_DEVICE int all(int predicate) const { return __all_sync(__mask, predicate); }
    __LATHE_DEVICE unsigned ballot(int predicate) const { return by_rank(__ballot_sync(__mask, predicate)); }

    template <class T>
    __LATHE_DEVICE T shfl(T value, unsigned rank) const {
        int lane = __fns(__mask, 0, rank % size() + 1);
        return details::shuffle_words(value, [&](int word) { return __shfl_sync(__mask, word, lane); });
    }
    template <class T>
    __LATHE_DEVICE T shfl_up(T value, unsigned delta) const {
        return shfl(value, thread_rank() - (delta <= thread_rank() ? delta : 0));
    }
    template <class T>
    __LATHE_DEVICE T shfl_down(T value, unsigned delta) const {
        return shfl(value, thread_rank() + (thread_rank() + delta < size() ? delta : 0));
    }
    template <class T>
    __LATHE_DEVICE unsigned match_any(T value) const {
        return by_rank(__match_any_sync(__mask, value));
    }
    template <class T>
    __LATHE_DEVICE unsigned match_all(T value, int &all_equal) const {
        return by_rank(__match_all_sync(__mask, value, &all_equal));
    }

  private:
    __LATHE_DEVICE unsigned by_rank(unsigned lanes) const {
        unsigned ranks = 0;
        for (unsigned rest = __mask, bit = 1; rest; rest &= rest - 1, bit <<= 1)
            ranks |= lanes & rest & (0U - rest) ? bit : 0;
        return ranks;
    }

    unsigned meta_rank, meta_size;
};

template <unsigned Size, class Parent = void>
class thread_block_tile;

/* A tile of several warps can only synchronize and reduce. */
template <unsigned Size>
class thread_block_tile<Size, void> {
    static_assert(Size && Size <= 1024 && !(Size & (Size - 1)), "a tile's size must be a power of two");

  public:
    __LATHE_DEVICE thread_block_tile(unsigned rank, unsigned count) : meta_rank(rank), meta_size(count) {}
    static constexpr __device__ unsigned size() { return Size; }
    static constexpr __device__ unsigned num_threads() { return Size; }
    static __LATHE_DEVICE unsigned thread_rank() { return details::rank_in_block() % Size; }
    __LATHE_DEVICE unsigned meta_group_rank() const { return meta_rank; }
    __LATHE_DEVICE unsigned meta_group_size() const { return meta_size; }
    __LATHE_DEVICE operator coalesced_group() const { return coalesced_group(mask(), meta_rank, meta_size); }

    static __LATHE_DEVICE void sync() {
        if (Size <= 32)
            __syncwarp(details::tile_mask(Size));
        else
            __LATHE_ORDERED(__nvvm_barrier_sync_cnt(details::tile_barrier(Size), Size));
    }
    static __LATHE_DEVICE int any(int predicate) { return __any_sync(mask(), predicate); }
    static __LATHE_DEVICE int all(int predicate) { return __all_sync(mask(), predicate); }
    static __LATHE_DEVICE unsigned ballot(int predicate) { return by_rank(__ballot_sync(mask(), predicate)); }
    template <class T>
    static __LATHE_DEVICE unsigned match_any(T value) {
        return by_rank(__match_any_sync(mask(), value));
    }
    template <class T>
    static __LATHE_DEVICE unsigned match_all(T value, int &all_equal) {
        return by_rank(__match_all_sync(mask(), value, &all_equal));
    }

#define __LATHE_TILE_SHUFFLE(name)                                                                                     \
    template <class T>                                                                                                 \
    static __LATHE_DEVICE T name(T value, unsigned lane) {                                                             \
        return details::shuffle_words(value, [&](int word) { return __##name##_sync(mask(), word, lane, Size); });     \
    }
    __LATHE_TILE_SHUFFLE(shfl)
    __LATHE_TILE_SHUFFLE(shfl_up)
    __LATHE_TILE_SHUFFLE(shfl_down)
    __LATHE_TILE_SHUFFLE(shfl_xor)

  private:
    static __LATHE_DEVICE unsigned mask() {
        static_assert(Size <= 32, "a tile of several warps can only synchronize and reduce");
        return details::tile_mask(Size);
    }
    static __LATHE_DEVICE unsigned by_rank(unsigned lanes) {
        return (lanes & mask()) >> (__ffs(mask()) - 1);
    }

    unsigned meta_rank, meta_size;
};

template <unsigned Size, class Parent>
class thread_block_tile : public thread_block_tile<Size> {
  public:
    using thread_block_tile<Size>::thread_block_tile;
};

template <unsigned MaxBlockSize = 1024>
struct block_tile_memory {};

__LATHE_DEVICE thread_block this_thread_block() {
    return {};
}

template <unsigned MaxBlockSize>
__LATHE_DEVICE thread_block this_thread_block(block_tile_memory<MaxBlockSize> &) {
    return {};
}

__LATHE_DEVICE grid_group this_grid() {
    return {};
}

__LATHE_DEVICE thread_block_tile<1> this_thread() {
    return {0, 1};
}

__LATHE_DEVICE coalesced_group coalesced_threads() {
    return coalesced_group(__activemask());
}

template <unsigned Size, class Parent>
__LATHE_DEVICE thread_block_tile<Size, Parent> tiled_partition(const Parent &parent) {
    return {(unsigned)parent.thread_rank() / Size, ((unsigned)parent.size() + Size - 1) / Size};
}

__LATHE_DEVICE coalesced_group tiled_partition(const thread_group &parent, unsigned size) {
    unsigned tile = parent.thread_rank() / size, mask = parent.__mask ? 0 : details::tile_mask(size);
    for (unsigned rest = parent.__mask, rank = 0; rest; rest &= rest - 1, rank++)
        mask |= rank / size == tile ? rest & (0U - rest) : 0;
    return coalesced_group(mask, tile, (parent.size() + size - 1) / size);
}

template <class Label>
__LATHE_DEVICE coalesced_group labeled_partition(const coalesced_group &parent, Label label) {
    unsigned mask = __match_any_sync(parent.__mask, (long long)label), first = mask & (0U - mask);
    unsigned leaders = __ballot_sync(parent.__mask, first == 1U << details::rank_in_block() % 32);
    return coalesced_group(mask, __popc(leaders & (first - 1)), __popc(leaders));
}

__LATHE_DEVICE coalesced_group binary_partition(const coalesced_group &parent, bool predicate) {
    unsigned chosen = __ballot_sync(parent.__mask, predicate), others = parent.__mask & ~chosen;
    bool has_both = chosen && others;
    return coalesced_group(predicate ? chosen : others, predicate && has_both, 1 + has_both);
}

template <class Group>
__LATHE_DEVICE void sync(const Group &group) {
    group.sync();
}

template <class Group>
__LATHE_DEVICE void synchronize(const Group &group) {
    group.sync();
}

template <class Group>
__LATHE_DEVICE auto thread_rank(const Group &group) -> decltype(group.thread_rank()) {
    return group.thread_rank();
}

template <class Group>
__LATHE_DEVICE auto group_size(const Group &group) -> decltype(group.size()) {
    return group.size();
}
} // namespace cooperative_groups
#endif

#endif
