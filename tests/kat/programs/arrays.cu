// Array operations by a warp and by a block, and dynamic shared memory.
#include "probe.cuh"

#include <kat/on_device/sequence_ops/grid.cuh>
#include <kat/on_device/shared_memory.cuh>

constexpr int room = 160;

// A digest of `count` values, which a wrong element before, within or after the result changes.
template <typename F>
BOTH u64 digest(int count, F element) {
    u64 all = 0;
#pragma unroll 1
    for (int i = 0; i < count; i++)
        all = all * 1000003 + u64(i64(element(i)));
    return all;
}
template <typename T>
__attribute__((noinline)) BOTH u64 digest_of(const T *elements, int count = room) {
    return digest(count, [=](int i) { return elements[i]; });
}

// `call` writes `n` elements at `out`, and element i must be `formula`. Each call gets a fresh, zeroed array.
#define WRITES(T, call, formula)                                                                                       \
    {                                                                                                                  \
        DEVICE(T *array = reinterpret_cast<T *>(fresh), *out = array + offset; fresh += room * 8; call;                \
               __syncthreads();)                                                                                       \
        SAME(digest_of(array), digest(room, [&](int at) {                                                              \
                 const int i = at - offset;                                                                            \
                 return i >= 0 && i < n ? static_cast<T>(formula) : 0;                                                 \
             }));                                                                                                      \
    }

#define ARRAY_OPERATIONS(scope, sync)                                                                                  \
    WRITES(int, scope::fill(out, out + n, 7), 7)                                                                       \
    WRITES(short, scope::fill_n(out, i64(n), -7), -7)                                                                  \
    WRITES(int, scope::fill_n(out, n, 7); sync; scope::memzero(out, out + 9);                                          \
           scope::memzero_n(out + 20, 3u), i < 9 || (i >= 20 && i < 23) ? 0 : 7)                                       \
    WRITES(i64, scope::transform(ints, ints + n, out, [](int x) { return x * 3; }), 3 * (i + 1))                       \
    WRITES(int, scope::transform_n(bytes, n, out, [](signed char x) { return -x; }), -(signed char)(i + 1))            \
    WRITES(double, scope::cast_and_copy(ints, ints + n, out), i + 1)                                                   \
    WRITES(short, scope::cast_and_copy_n(ints, n, out), i + 1)                                                         \
    WRITES(short, scope::copy(shorts + skip, shorts + skip + n, out), i + 1 + skip)                                    \
    WRITES(signed char, scope::copy_n(bytes + skip, u64(n), out), i + 1 + skip)                                        \
    WRITES(int, scope::lookup(out, shorts, ints, n), i + 2)                                                            \
    WRITES(int, scope::elementwise_accumulate_n(kat::ops::plus{}, out, shorts, n); sync;                               \
           scope::elementwise_accumulate([](int &a, int b) { a *= b; }, out, ints, ints + n), (i + 1) * (i + 1))

BOTH void checks(Probe &t) {
    // Blocks differ in length and in how source and target lie within a word.
    const int n = 101 + int(t.block_id), offset = 4 + int(t.block_id / 4 % 2), skip = int(t.block_id / 8);
    DEVICE(int *ints = reinterpret_cast<int *>(t.workspace); short *shorts = reinterpret_cast<short *>(ints + room);
           signed char *bytes = reinterpret_cast<signed char *>(shorts + room);
           for (unsigned i = t.id; i < room; i += t.size) ints[i] = shorts[i] = short(i + 1),
           bytes[i] = (signed char)(i + 1);
           __syncthreads(); unsigned char *fresh = t.workspace + 2048;)
    ARRAY_OPERATIONS(kat::linear_grid::collaborative::block, __syncthreads())
    WRITES(int,
           kat::block::elementwise_apply(
               out, n, [](int a, short b) { return a * 1000 + b; }, ints, shorts + 1),
           (i + 1) * 1000 + i + 2)
    DEVICE(fresh += t.warp * 12 * room * 8;)
    ARRAY_OPERATIONS(kat::collaborative::warp, __syncwarp())

    // Warp w appends 40 + w copies of w + 1.
    DEVICE(u64 *length = reinterpret_cast<u64 *>(t.workspace + workspace_bytes - 1024);
           short *list = reinterpret_cast<short *>(length + 1), *fragment = reinterpret_cast<short *>(fresh);
           kat::warp::fill_n(fragment, 50, t.warp + 1); __syncwarp();
           kat::collaborative::warp_to_grid::append_to_global_memory(list, length, fragment, 40 + t.warp);
           __syncthreads();)
    SAME(*length, 81);
    HOLDS(digest_of(list) == digest(room, [&](int i) {
              return i >= 81 ? 0 : list[0] == 1 ? 1 + (i >= 40) : 2 - (i >= 41);
          }));

    DEVICE(namespace dynamic = kat::shared_memory::dynamic;
           namespace linear = kat::linear_grid::shared_memory::dynamic;)
    SAME(dynamic::size() + 10000 * linear::size<double3>(), dynamic_shared_bytes + 10000 * (dynamic_shared_bytes / 24));
    SAME(kat::shared_memory::size() - kat::shared_memory::static_::size(), dynamic_shared_bytes);
    SAME(dynamic::warp_specific::contiguous<short>(10, 3) - dynamic::proxy<short>(), 3 + 10 * t.warp);
    SAME(dynamic::warp_specific::strided<int>(2) - kat::shared_memory::proxy<int>(), 2 + t.warp);
    DEVICE(linear::fill(9); __syncthreads(); dynamic::fill(8, 100); __syncthreads(); dynamic::zero<int>(70);
           __syncthreads(); const int *copy = linear::set_to_copy_of(ints, 60); __syncthreads();)
    SAME(digest_of(copy, 250), digest(250, [](int i) { return i < 60 ? i + 1 : i < 70 ? 0 : i < 100 ? 8 : 9; }));
    DEVICE(__syncthreads(); linear::zero<int>(); __syncthreads();)
    SAME(digest_of(copy, 250), 0);
}

LAUNCHES({{16, 1, 1}, {43, 1, 1}})
