/* The device side of a pass of many time steps: where a block's tile lies, and how its planes move. */

#if defined(__CUDA_ARCH__) && (defined(__NVCC__) || defined(__CUDACC_RTC__))
#define LATHE_IS_FOR_NVIDIA 1
#else
#define LATHE_IS_FOR_NVIDIA 0
#endif

/* Through OpenCL each shuffle has barriers, and compilers take minutes over hundreds of those. */
#if LATHE_IS_FOR_NVIDIA
#define LATHE_UNROLL_ITERATIONS _Pragma("unroll")
#else
#define LATHE_UNROLL_ITERATIONS _Pragma("unroll 1")
#endif

namespace lathe_fused {

template <class A, class B>
union LatheEither {
    A first;
    B second;
};

/* Columns that move as one access. */
template <class T, int COLUMNS>
struct alignas(COLUMNS * sizeof(T) < 16 ? COLUMNS * sizeof(T) : 16) LatheRun {
    T at[COLUMNS];
};

/* nvcc decides which product to fuse into a sum by how many uses each has, and by the order of the loads. So that it
 * decides as it did for the original kernel, a value must look to it like a load. This costs no instruction. */
template <class T>
__device__ __forceinline__ T as_if_loaded(T value) {
    return value;
}

/* Keeps the compiler from taking a number apart, to hold the parts in registers throughout a loop. */
template <class T>
__device__ __forceinline__ T as_a_whole(T number) {
#if LATHE_IS_FOR_NVIDIA
    asm("" : "+r"(number));
#endif
    return number;
}

#if LATHE_IS_FOR_NVIDIA
__device__ __forceinline__ float as_if_loaded(float value) {
    asm volatile("" : "+f"(value));
    return value;
}

__device__ __forceinline__ double as_if_loaded(double value) {
    asm volatile("" : "+d"(value));
    return value;
}
#endif

/* A field's element at a point, or at one of its neighbours. */
template <class T>
struct LatheElement {
    T value;
    bool is_loaded;

    __device__ __forceinline__ T set(T given) {
        is_loaded = true;
        return value = given;
    }

    /* For a stage that also picks values, which look like loads only where they are picked. */
    __device__ __forceinline__ T get() { return is_loaded ? value : set(as_if_loaded(value)); }
};

/* Planes in registers */

template <class T, int ROWS, int COLUMNS>
__device__ __forceinline__ void copy_plane(T (&to)[ROWS][COLUMNS], const T (&from)[ROWS][COLUMNS]) {
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i++)
        to[i / COLUMNS][i % COLUMNS] = from[i / COLUMNS][i % COLUMNS];
}

template <class T, int AGES, int ROWS, int COLUMNS>
__device__ __forceinline__ void grow_older(T (&window)[AGES][ROWS][COLUMNS]) {
#pragma unroll
    for (int age = AGES - 1; age > 0; age--)
        copy_plane(window[age], window[age - 1]);
}

/* Puts a row at wide[AT], with LEFT and RIGHT columns of the neighbouring lanes beside it. The warp's outer lanes get
 * values that mean nothing, which stay within the halo. */
template <int AT, int LEFT, int RIGHT, class T, int WIDTH, int COLUMNS>
__device__ __forceinline__ void widen(T (&wide)[WIDTH], const T (&row)[COLUMNS]) {
#pragma unroll
    for (int i = 0; i < COLUMNS; i++)
        wide[AT + i] = row[i];
#pragma unroll
    for (int i = 0; i < LEFT; i++)
        wide[AT - 1 - i] = (T)__shfl_up_sync(~0u, row[COLUMNS - 1 - i % COLUMNS], 1 + i / COLUMNS);
#pragma unroll
    for (int i = 0; i < RIGHT; i++)
        wide[AT + COLUMNS + i] = (T)__shfl_down_sync(~0u, row[i % COLUMNS], 1 + i / COLUMNS);
}

/* The rows of one plane that other warps read: each thread's first ABOVE and last BELOW. */
template <class T, int COLUMNS, int ROWS, int WARPS, int BELOW, int ABOVE>
struct LatheExchange {
    enum { KEPT = BELOW + ABOVE < ROWS ? BELOW + ABOVE : ROWS };
    LatheRun<T, COLUMNS> runs[KEPT][32 * WARPS];

    __device__ __forceinline__ void publish(const T (&plane)[ROWS][COLUMNS]) {
#pragma unroll
        for (int slot = 0; slot < KEPT; slot++) {
            LatheRun<T, COLUMNS> run;
#pragma unroll
            for (int i = 0; i < COLUMNS; i++)
                run.at[i] = plane[slot < ABOVE ? slot : slot + ROWS - KEPT][i];
            runs[slot][threadIdx.x] = run;
        }
    }

    /* ROW counts from the thread's own first. The outer warps read around the block, which stays within the halo. */
    template <int ROW>
    __device__ __forceinline__ LatheRun<T, COLUMNS> row() const {
        const int shifted = ROW + WARPS * ROWS, theirs = shifted % ROWS;
        return runs[theirs < ABOVE ? theirs : theirs - (ROWS - KEPT)]
                   [(threadIdx.x + shifted / ROWS * 32) % (32 * WARPS)];
    }
};

/* Memory */

template <int WIDTH, class T, int COLUMNS>
__device__ __forceinline__ void load_runs(T (&row)[COLUMNS], const T *address) {
#pragma unroll
    for (int first = 0; first < COLUMNS; first += WIDTH) {
        const LatheRun<T, WIDTH> run = *(const LatheRun<T, WIDTH> *)(address + first);
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            row[first + i] = run.at[i];
    }
}

template <int WIDTH, class T, int COLUMNS>
__device__ __forceinline__ void store_runs(const T (&row)[COLUMNS], T *address) {
#pragma unroll
    for (int first = 0; first < COLUMNS; first += WIDTH) {
        LatheRun<T, WIDTH> run;
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            run.at[i] = row[first + i];
        *(LatheRun<T, WIDTH> *)(address + first) = run;
    }
}

/* What is not wanted is 0, rather than anything, so that arithmetic on it takes no slow path. */
template <class T>
__device__ __forceinline__ void load_if(bool is_wanted, T &value, const T *address) {
    value = T();
    if (is_wanted)
        value = *address;
}

/* Asks L2 for the row that comes a few iterations after the one at `index`. */
template <class T>
__device__ __forceinline__ void prefetch_row(const LatheField &field, int index) {
#if LATHE_IS_FOR_NVIDIA
    const unsigned rows_ahead = 4, later = index + rows_ahead * field.plane;
    if (later < (unsigned)field.count)
        asm volatile("prefetch.global.L2 [%0];" ::"l"((const T *)field.from + later));
#endif
}

/* Allocations are aligned, and so are a thread's columns within a row. */
template <class T, int COLUMNS>
__device__ __forceinline__ bool has_aligned_rows(const LatheField &field) {
    return (field.row | field.plane) % (alignof(LatheRun<T, COLUMNS>) / sizeof(T)) == 0;
}

__device__ __forceinline__ bool is_within(const LatheBounds &box, int axis, int coordinate) {
    return coordinate >= box.first[axis] && coordinate < box.end[axis];
}

__device__ __forceinline__ bool is_within(const LatheBounds &box, int x, int y, int z) {
    return is_within(box, 0, x) && is_within(box, 1, y) && is_within(box, 2, z);
}

/* For a coordinate that is less than one period outside. */
__device__ __forceinline__ int wrap_near(const LatheBounds &domain, int axis, int coordinate) {
    const int period = domain.end[axis] - domain.first[axis];
    if (coordinate < domain.first[axis])
        return coordinate + period;
    return coordinate < domain.end[axis] ? coordinate : coordinate - period;
}

__device__ __forceinline__ int wrap_far(const LatheBounds &domain, int axis, int coordinate) {
    const int period = domain.end[axis] - domain.first[axis];
    return wrap_near(domain, axis, domain.first[axis] + (coordinate - domain.first[axis]) % period);
}

/* The neighbour whose element has a given index. */
template <class T>
struct LathePick {
    T value;
    bool is_right;

    __device__ __forceinline__ void start(const LatheField &field, int index, int x, int y, int z, T neighbour) {
        const bool exists = x >= 0 && x < field.width && y >= 0 && y < field.height && z >= 0;
        value = neighbour;
        is_right = exists && index == x + y * field.row + z * field.plane;
    }

    __device__ __forceinline__ void prefer(const LatheField &field, int index, int x, int y, int z, T neighbour) {
        if (index == x + y * field.row + z * field.plane)
            start(field, index, x, y, z, neighbour);
    }
};

/* Tiles */

__device__ __forceinline__ bool is_interior_block(const LatheTiling &tiling) {
    const int block = blockIdx.x;
    return block >= tiling.parts[LATHE_INTERIOR_PART].first_block &&
           block < tiling.parts[LATHE_INTERIOR_PART + 1].first_block;
}

__device__ __forceinline__ LatheBounds results_of_block(const LathePart &part, int columns, int rows) {
    const int block = blockIdx.x - part.first_block, sizes[] = {columns, rows, part.length};
    const int place[] = {block % part.across[0], block / part.across[0] % part.across[1],
                         block / part.across[0] / part.across[1]};

    LatheBounds results;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        results.first[axis] = part.box.first[axis] + place[axis] * sizes[axis];
        results.end[axis] = min(results.first[axis] + sizes[axis], part.box.end[axis]);
    }
    return results;
}

template <int COUNT>
__device__ __forceinline__ void count_from(int (&coordinates)[COUNT], int first) {
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        coordinates[i] = first + i;
}

template <bool WRAPS, int COUNT>
__device__ __forceinline__ void wrap_all(int (&coordinates)[COUNT], const LatheBounds &domain, int axis) {
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        coordinates[i] = WRAPS ? wrap_far(domain, axis, coordinates[i]) : coordinates[i];
}

/* The coordinates of a thread's points, in a tile whose first point, halo included, is (left, below). */
template <int WARPS, int COLUMNS, int ROWS>
__device__ __forceinline__ void place_thread(int (&x)[COLUMNS], int (&y)[ROWS], int left, int below) {
    count_from(x, left + (int)(threadIdx.x % 32) * COLUMNS);
    count_from(y, WARPS == 1 ? 0 : below + (int)(threadIdx.x / 32) * ROWS);
}

/* It lies inside with all of its halo, so nothing but its planes needs a test. The last tile of a row has fewer
 * results than the others, and moves back over its neighbour to stay inside. */
template <int COLUMNS, int ROWS, int WARPS, bool PREFETCHES>
struct LatheInteriorTile {
    const LatheTiling &tiling;
    LatheBounds results;
    int x[COLUMNS], y[ROWS];

    __device__ __forceinline__ LatheInteriorTile(const LatheTiling &all, int left, int columns, int below, int rows)
        : tiling(all), results(results_of_block(all.parts[LATHE_INTERIOR_PART], columns, rows)) {
        place_thread<WARPS>(x, y, results.end[0] - columns - left, results.end[1] - rows - below);
    }

    __device__ __forceinline__ int first_iteration(int lead) const { return results.first[2] - lead; }

    __device__ __forceinline__ const LatheField &port(const LatheField &field) const { return field; }

    __device__ __forceinline__ bool is_result(int row) const {
        return is_within(results, 0, x[0]) & (WARPS == 1 || is_within(results, 1, y[row]));
    }

    /* The first and last iterations work on planes that nothing needs, and must not leave the inside for them. */
    __device__ __forceinline__ int plane(int z) const {
        return min(max(z, tiling.inside.first[2]), tiling.inside.end[2] - 1);
    }

    template <class T>
    __device__ __forceinline__ void load(T (&rows)[ROWS][COLUMNS], const LatheField &field, int z, bool) const {
        const int first = x[0] + y[0] * field.row + plane(z) * field.plane;
        const T *address = (const T *)field.from + first;
        if (PREFETCHES)
            prefetch_row<T>(field, first);
        if (has_aligned_rows<T, COLUMNS>(field)) {
#pragma unroll
            for (int i = 0; i < ROWS; i++)
                load_runs<COLUMNS>(rows[i], address + i * field.row);
        } else {
#pragma unroll
            for (int i = 0; i < ROWS; i++)
                load_runs<1>(rows[i], address + i * field.row);
        }
    }

    template <class T>
    __device__ __forceinline__ void store(const T (&rows)[ROWS][COLUMNS], const LatheField &field, int z,
                                          bool is_overwritten) const {
        if ((is_overwritten && !tiling.is_last) || !is_within(results, 2, z))
            return;

        T *address = (T *)field.to + (x[0] + y[0] * field.row + z * field.plane);
        if (has_aligned_rows<T, COLUMNS>(field)) {
#pragma unroll
            for (int i = 0; i < ROWS; i++)
                if (is_result(i))
                    store_runs<COLUMNS>(rows[i], address + i * field.row);
        } else {
#pragma unroll
            for (int i = 0; i < ROWS; i++)
                if (is_result(i))
                    store_runs<1>(rows[i], address + i * field.row);
        }
    }
};

/* Which of a thread's points lie in a box, for each of the latest planes. */
template <int MOST_LAG>
struct LatheBoxTrail {
    const LatheBounds &box;
    unsigned points;
    unsigned planes[MOST_LAG / 32 + 1]; /* a bit for each lag */

    __device__ __forceinline__ void advance(int z) {
#pragma unroll
        for (int i = MOST_LAG / 32; i > 0; i--)
            planes[i] = planes[i] << 1 | planes[i - 1] >> 31;
        planes[0] = as_a_whole(planes[0] << 1 | is_within(box, 2, z));
    }

    __device__ __forceinline__ unsigned points_at(int lag) const {
        return as_a_whole(planes[lag / 32] >> lag % 32 & 1 ? points : 0);
    }
};

/* Its points may lie anywhere. Those beyond an axis that wraps stand for the points a period away. A set of a thread's
 * points in a plane is a mask, with a bit for each. */
template <bool WRAPS_X, bool WRAPS_Y, bool WRAPS_Z, int COLUMNS, int ROWS, int WARPS, bool PREFETCHES>
struct LatheEdgeTile {
    const LatheTiling &tiling;
    LatheBounds results;
    int x[COLUMNS], y[ROWS];
    unsigned result_points, inside_points;

    /* The points at which a field has elements: in its whole planes, and in the one after them. */
    struct Port {
        const LatheField &field;
        int whole_planes;
        unsigned points, last_points;

        __device__ __forceinline__ unsigned points_at(int z) const {
            if ((unsigned)z < (unsigned)whole_planes)
                return points;
            return z == whole_planes ? last_points : 0;
        }
    };

    __device__ __forceinline__ LatheEdgeTile(const LatheTiling &all, int left, int columns, int below, int rows)
        : tiling(all) {
        LathePart part = all.parts[0];
#pragma unroll
        for (int i = 1; i < LATHE_PARTS; i++)
            if ((int)blockIdx.x >= all.parts[i].first_block)
                part = all.parts[i];
        results = results_of_block(part, columns, rows);

        place_thread<WARPS>(x, y, results.first[0] - left, results.first[1] - below);
        result_points = points_in(results) & points_in(all.domain);

        wrap_all<WRAPS_X>(x, all.domain, 0);
        wrap_all<WRAPS_Y>(y, all.domain, 1);
        inside_points = points_in(all.inside);
    }

    /* No stage reads a plane that lies before the domain. */
    __device__ __forceinline__ int first_iteration(int lead) const {
        return WRAPS_Z ? results.first[2] - lead : max(results.first[2] - lead, tiling.domain.first[2]);
    }

    __device__ __forceinline__ unsigned points_in(const LatheBounds &box) const {
        unsigned points = 0;
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++)
            points |= (unsigned)(is_within(box, 0, x[i % COLUMNS]) & is_within(box, 1, y[i / COLUMNS])) << i;
        return as_a_whole(points);
    }

    __device__ __forceinline__ Port port(const LatheField &field) const {
        const int rest = field.count % field.plane;
        const unsigned points = points_in(LatheBounds{{0, 0, 0}, {field.width, field.height, 0}});
        unsigned before_rest = 0;
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++)
            before_rest |= (unsigned)(x[i % COLUMNS] + y[i / COLUMNS] * field.row < rest) << i;
        return Port{field, field.count / field.plane, points, as_a_whole(points & before_rest)};
    }

    template <int MOST_LAG>
    __device__ __forceinline__ LatheBoxTrail<MOST_LAG> box(const LatheBounds &bounds, int start) const {
        LatheBoxTrail<MOST_LAG> trail = {bounds, points_in(bounds), {}};
#pragma unroll 1
        for (int z = start - MOST_LAG; z < start; z++)
            trail.advance(plane(z));
        return trail;
    }

    __device__ __forceinline__ int plane(int z) const {
        return WRAPS_Z ? wrap_near(tiling.domain, 2, z) : z;
    }

    __device__ __forceinline__ unsigned points_outside(int z) const {
        return is_within(tiling.inside, 2, z) ? ~inside_points : ~0u;
    }

    /* `start` is the index of the thread's first point in the plane. */
    __device__ __forceinline__ long long index_of(const LatheField &field, int start, int i) const {
        const int row = i / COLUMNS, column = i % COLUMNS;
        const int row_start = start + (WRAPS_Y ? y[row] - y[0] : row) * field.row;
        return WRAPS_X ? as_a_whole(row_start) + x[column] : (long long)as_a_whole(row_start) + column;
    }

    __device__ __forceinline__ int start_of(const LatheField &field, int z) const {
        return (int)((unsigned)z * field.plane + (unsigned)y[0] * field.row + (WRAPS_X ? 0 : x[0]));
    }

    /* There is no branch here, since loads into one register from two branches would wait for each other. */
    template <class T>
    __device__ __forceinline__ void load(T (&rows)[ROWS][COLUMNS], const Port &port, int unwrapped,
                                         bool is_overwritten) const {
        const int z = plane(unwrapped), start = start_of(port.field, z);
        const unsigned wanted = as_a_whole(port.points_at(z) & (is_overwritten ? points_outside(z) : ~0u));
        if (PREFETCHES && wanted)
            prefetch_row<T>(port.field, start + (WRAPS_X ? x[0] : 0));
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++)
            load_if(wanted >> i & 1, rows[i / COLUMNS][i % COLUMNS],
                    (const T *)port.field.from + index_of(port.field, start, i));
    }

    template <class T>
    __device__ __forceinline__ void store(const T (&rows)[ROWS][COLUMNS], const Port &port, int z,
                                          bool is_overwritten) const {
        unsigned wanted = is_within(results, 2, z) ? result_points & port.points_at(z) : 0;
        if (is_overwritten && !tiling.is_last)
            wanted &= points_outside(z);

        const int start = start_of(port.field, z);
        wanted = as_a_whole(wanted);
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++) {
            T *address = (T *)port.field.to + index_of(port.field, start, i);
            if (wanted >> i & 1)
                *address = rows[i / COLUMNS][i % COLUMNS];
        }
    }
};

} // namespace lathe_fused
