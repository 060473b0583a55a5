/* The device side of a grid that stays on the chip. */
#ifdef __NVCC__
#include <cooperative_groups.h>
#endif

namespace lathe_fused {

/* Steps are shared out evenly among an even number of rounds. A launch runs the rounds from `first` to `end`. */
struct LatheRounds {
    int steps, count, first, end;
    int below[3], useful[3]; /* a tile's halo and results */
};

__device__ __forceinline__ int first_step(const LatheRounds &rounds, int round) {
    return rounds.steps * round / rounds.count;
}

/* A thread's rows lie along z. Its block's warps lie along y in a volume, and along z where there is no y. As in an
 * edge tile, a set of a thread's points is a mask, and points beyond an axis that wraps stand for those a period away.
 */
template <int RANK, bool WRAPS_X, bool WRAPS_Y, bool WRAPS_Z, int COLUMNS, int ROWS>
struct LatheResidentTile {
    int x[COLUMNS], y, z[ROWS];
    unsigned result_points;

    __device__ __forceinline__ LatheResidentTile(const LatheTiling &tiling, const LatheRounds &rounds) {
        const LatheBounds results = results_of_block(tiling.parts[0], rounds.useful[0], rounds.useful[1]);
        const int warp = threadIdx.x / 32;
        y = RANK == 3 ? results.first[1] - rounds.below[1] + warp : 0;
        count_from(x, results.first[0] - rounds.below[0] + (int)(threadIdx.x % 32) * COLUMNS);
        count_from(z, results.first[2] - rounds.below[2] + (RANK == 3 ? 0 : warp * ROWS));
        result_points = points_in(results);

        y = WRAPS_Y ? wrap_far(tiling.domain, 1, y) : y;
        wrap_all<WRAPS_X>(x, tiling.domain, 0);
        wrap_all<WRAPS_Z>(z, tiling.domain, 2);
    }

    __device__ __forceinline__ unsigned points_in(const LatheBounds &box) const {
        unsigned points = 0;
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++)
            points |= (unsigned)(is_within(box, 0, x[i % COLUMNS]) & is_within(box, 2, z[i / COLUMNS])) << i;
        return as_a_whole(is_within(box, 1, y) ? points : 0);
    }

    /* It means nothing for a point that has no element. */
    __device__ __forceinline__ unsigned index_of(const LatheField &field, int i) const {
        return as_a_whole((unsigned)y * field.row + (unsigned)z[i / COLUMNS] * field.plane) + x[i % COLUMNS];
    }

    __device__ __forceinline__ unsigned points_of(const LatheField &field) const {
        const LatheBounds whole = {{0, 0, 0}, {field.width, field.height, (field.count - 1) / field.plane + 1}};
        unsigned points = 0;
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++)
            points |= (unsigned)(index_of(field, i) < (unsigned)field.count) << i;
        return as_a_whole(points & points_in(whole));
    }

    template <class T>
    __device__ __forceinline__ void load(T (&rows)[ROWS][COLUMNS], const LatheField &field, unsigned points,
                                         const void *buffer) const {
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++)
            load_if(points >> i & 1, rows[i / COLUMNS][i % COLUMNS], (const T *)buffer + index_of(field, i));
    }

    template <class T>
    __device__ __forceinline__ void store(const T (&rows)[ROWS][COLUMNS], const LatheField &field, unsigned points,
                                          void *buffer) const {
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++)
            if ((points & result_points) >> i & 1)
                ((T *)buffer)[index_of(field, i)] = rows[i / COLUMNS][i % COLUMNS];
    }
};

/* Rounds go to the second buffer and back. */
__device__ __forceinline__ const void *round_source(const LatheField &field, int round) {
    return round % 2 ? field.to : field.from;
}

/* Only the last follows the rotation of the roles, to `home`. */
__device__ __forceinline__ void *round_target(const LatheField &field, void *home, const LatheRounds &rounds,
                                              int round) {
    return round + 1 == rounds.count ? home : (void *)round_source(field, round + 1);
}

/* Other compilers get one launch for each round. */
__device__ __forceinline__ void wait_for_all_blocks() {
#ifdef __NVCC__
    cooperative_groups::this_grid().sync();
#endif
}

} // namespace lathe_fused
