/* What cuBLAS has and CLBlast lacks: any increments, 16-bit floats, a norm that cannot overflow, and the first of equal
 * extremes. Built once with REAL as float and once as double. */
#ifdef IS_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double REAL;
#define SMALL_BELOW 0x1p-511
#define SMALL_SCALE 0x1p537
#define BIG_ABOVE 0x1p486
#define BIG_SCALE 0x1p-538
#else
typedef float REAL;
#define SMALL_BELOW 0x1p-63f
#define SMALL_SCALE 0x1p75f
#define BIG_ABOVE 0x1p44f
#define BIG_SCALE 0x1p-84f
#endif

/* These are values of cudaDataType. */
#define TYPE_HALF 2
#define TYPE_BFLOAT16 14

/* As BlasLayout in blas_kernels.c. All count elements. */
typedef struct {
    long type, offset, row_step, column_step, batch_step;
} Layout;

static REAL load(const __global void *memory, long type, long index) {
    if (type == TYPE_HALF)
        return vload_half(0, (const __global half *)((const __global ushort *)memory + index));
    if (type == TYPE_BFLOAT16)
        return as_float((uint)((const __global ushort *)memory)[index] << 16);
    return ((const __global REAL *)memory)[index];
}

static void store(__global void *memory, long type, long index, REAL value) {
    uint bits = as_uint((float)value);
    if (type == TYPE_HALF)
        vstore_half_rte((float)value, 0, (__global half *)((__global ushort *)memory + index));
    else if (type == TYPE_BFLOAT16)
        ((__global ushort *)memory)[index] = isnan(value) ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    else
        ((__global REAL *)memory)[index] = value;
}

static long index_of(Layout layout, long row, long column, long batch) {
    return layout.offset + row * layout.row_step + column * layout.column_step + batch * layout.batch_step;
}

/* to = alpha * from + beta * to. A side whose factor is 0 is not read. */
__kernel void combine(__global void *to, Layout to_layout, const __global void *from, Layout from_layout, long rows,
                      long columns, long count, REAL alpha, REAL beta) {
    long id = get_global_id(0);
    if (id >= count)
        return;
    long row = id % rows, column = id / rows % columns, batch = id / rows / columns;
    long target = index_of(to_layout, row, column, batch);

    REAL value = 0;
    if (alpha != 0)
        value = alpha * load(from, from_layout.type, index_of(from_layout, row, column, batch));
    if (beta != 0)
        value += beta * load(to, to_layout.type, target);
    store(to, to_layout.type, target, value);
}

/* What a reduction knows of some elements. A norm keeps three sums of squares, after Blue (1978): of small, middling
 * and big elements, each scaled so that it neither underflows nor overflows. A search keeps its best in `middling`. */
typedef struct {
    REAL small, middling, big;
    int position; /* from 1; 0 before a search has seen an element */
} Summary;

#define NORM 0
#define LARGEST 1
#define SMALLEST 2

static Summary summarise(int goal, REAL element, int position) {
    REAL size = fabs(element);
    Summary summary = {0, 0, 0, isnan(size) ? 0 : position}; /* a search passes over NaN */
    if (goal != NORM)
        summary.middling = size;
    else if (size > BIG_ABOVE)
        summary.big = (size * BIG_SCALE) * (size * BIG_SCALE);
    else if (size < SMALL_BELOW)
        summary.small = (size * SMALL_SCALE) * (size * SMALL_SCALE);
    else
        summary.middling = size * size;
    return summary;
}

static Summary merge(int goal, Summary a, Summary b) {
    if (goal == NORM)
        return (Summary){a.small + b.small, a.middling + b.middling, a.big + b.big, 0};
    if (!a.position || !b.position)
        return a.position ? a : b;

    Summary first = a.position < b.position ? a : b, second = a.position < b.position ? b : a;
    if (isnan(first.middling) && !isnan(second.middling)) /* a NaN must not hide the elements behind it */
        return second;

    bool is_second_better = goal == LARGEST ? second.middling > first.middling : second.middling < first.middling;
    return is_second_better ? second : first;
}

static Summary merge_group(int goal, Summary own, __local Summary *shared) {
    size_t lane = get_local_id(0);
    shared[lane] = own;
    for (size_t half_width = get_local_size(0) / 2; half_width; half_width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < half_width)
            shared[lane] = merge(goal, shared[lane], shared[lane + half_width]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return shared[0];
}

__kernel void summarise_groups(int goal, const __global REAL *x, Layout layout, long count, __global Summary *groups) {
    __local Summary shared[GROUP_ITEMS];
    Summary own = {0, 0, 0, 0};
    for (long i = get_global_id(0); i < count; i += get_global_size(0))
        own = merge(goal, own, summarise(goal, x[index_of(layout, i, 0, 0)], i + 1));

    Summary all = merge_group(goal, own, shared);
    if (get_local_id(0) == 0)
        groups[get_group_id(0)] = all;
}

static REAL norm_of(Summary sums) {
    if (isnan(sums.middling))
        return sums.middling;
    REAL lesser = hypot(sqrt(sums.middling), sqrt(sums.small) / SMALL_SCALE);
    return hypot(sqrt(sums.big) / BIG_SCALE, lesser);
}

/* Runs as one work-group. */
__kernel void conclude(int goal, const __global Summary *groups, long count, __global void *result, long offset) {
    __local Summary shared[GROUP_ITEMS];
    Summary own = {0, 0, 0, 0};
    for (long i = get_local_id(0); i < count; i += get_local_size(0))
        own = merge(goal, own, groups[i]);

    Summary all = merge_group(goal, own, shared);
    if (get_local_id(0) == 0 && goal == NORM)
        ((__global REAL *)result)[offset] = norm_of(all);
    if (get_local_id(0) == 0 && goal != NORM)
        ((__global int *)result)[offset] = max(all.position, 1);
}
