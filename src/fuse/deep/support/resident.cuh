/* The device side of a grid that stays on the chip. Its tiling has the rows along y, and a single plane. */
#ifdef __NVCC__
#include <cooperative_groups.h>
#endif

namespace lathe_fused {

/* Steps are shared out evenly among an even number of rounds. A launch runs the rounds from `first` to `end`. */
struct LatheRounds {
    int steps, count, first, end;
    int left, columns, below, rows; /* a tile's halo and results */
};

__host__ __device__ inline LatheBounds lathe_transposed(const LatheBounds &box) {
    return LatheBounds{{box.first[0], box.first[2], box.first[1]}, {box.end[0], box.end[2], box.end[1]}};
}

__device__ __forceinline__ int first_step(const LatheRounds &rounds, int round) {
    return rounds.steps * round / rounds.count;
}

__device__ __forceinline__ LatheField as_one_plane(const LatheField &field) {
    const int rows = (field.count - 1) / field.plane + 1;
    return LatheField{field.from, field.to, field.width, rows, field.plane, rows * field.plane, field.count};
}

/* Rounds go to the second buffer and back. Only the last follows the rotation of the roles, to `home`. */
__device__ __forceinline__ void direct(LatheField &plane, const LatheField &field, void *home,
                                       const LatheRounds &rounds, int round) {
    plane.from = round % 2 ? field.to : field.from;
    plane.to = round % 2 ? (void *)field.from : field.to;
    if (round + 1 == rounds.count)
        plane.to = home;
}

/* Other compilers get one launch for each round. */
__device__ __forceinline__ void wait_for_all_blocks() {
#ifdef __NVCC__
    cooperative_groups::this_grid().sync();
#endif
}

} // namespace lathe_fused
