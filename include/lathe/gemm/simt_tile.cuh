// One tile of an FP32 product on the ordinary cores.
//
// A multiprocessor issues one instruction a cycle to each of its quarters, and a multiply-add can use every one of
// those slots. So speed here is the share of instructions that are multiply-adds, and all else is made rare or hidden:
//  - a thread owns a large patch of C, so that six 16-byte reads of shared memory feed 128 multiply-adds;
//  - those reads run one step of K ahead, and cp.async fills later stages without passing through registers;
//  - the main loop tests no edge: rows and columns outside the matrix are clamped to the last one and never stored,
//    and the ragged piece of K is taken first.
#pragma once

#include "arguments.cuh"

namespace lathe {
namespace simt {

// Starts a copy from global to shared memory. Without cp.async (before Ampere, or on OpenCL) it is done on the spot.
template <typename T>
__device__ __forceinline__ void copy_async(float *base, int offset, const float *from) {
#if __CUDA_ARCH__ >= 800 && !defined(__LATHE_CC__)
    const unsigned address = static_cast<unsigned>(__cvta_generic_to_shared(base)) + offset * 4;
    if constexpr (sizeof(T) == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from) : "memory");
    else
        asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], 4;" ::"r"(address), "l"(from) : "memory");
#else
    *reinterpret_cast<T *>(base + offset) = *reinterpret_cast<const T *>(from);
#endif
}

__device__ __forceinline__ void commit_copies() {
#if __CUDA_ARCH__ >= 800 && !defined(__LATHE_CC__)
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits until all but the latest `Pending` groups of copies, of all threads, have landed.
template <int Pending>
__device__ __forceinline__ void await_copies() {
#if __CUDA_ARCH__ >= 800 && !defined(__LATHE_CC__)
    asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
    __syncthreads();
}

// Hides how a value was made, so that the compiler keeps it in a register and does not make it anew in the main loop.
__device__ __forceinline__ int kept(int value) {
#ifdef __LATHE_CC__
    return value;
#else
    return __shfl_sync(~0u, value, threadIdx.x % 32);
#endif
}

// A block's tile is Rows by Columns, a stage holds Depth values of K, and a thread's patch is PatchRows by
// PatchColumns.
template <int Rows, int Columns, int Depth, int PatchRows, int PatchColumns, int Stages, int BlocksPerMultiprocessor>
struct Shape {
    static constexpr int rows = Rows, columns = Columns, depth = Depth, stages = Stages;
    static constexpr int patch_rows = PatchRows, patch_columns = PatchColumns;
    static constexpr int threads = Rows / PatchRows * (Columns / PatchColumns), resident = BlocksPerMultiprocessor;
    // A is stored transposed, so that a thread's rows are adjacent. The padding spreads the transposing writes over
    // banks.
    static constexpr int a_pitch = Rows + 4;
    static constexpr int a_floats = Depth * a_pitch, stage_floats = a_floats + Depth * Columns;
    static constexpr size_t shared_bytes = sizeof(float) * Stages * stage_floats;

    // A warp's lanes stand 4 by 8, and a patch is made of 4 by 4 squares, 16 rows and 32 columns apart. Each read of
    // shared memory then covers adjacent addresses, free of bank conflicts. Every four lanes stand 2 by 2, so that they
    // ask for only two addresses, and a 16-byte read takes two cycles instead of four.
    static constexpr int warps_across = Columns / (8 * PatchColumns);
    __device__ static int row_of(int i) {
        return threadIdx.x / 32 / warps_across * 4 * PatchRows + (threadIdx.x / 16 % 2 * 2 + threadIdx.x % 2) * 4 +
               i / 4 * 16 + i % 4;
    }
    __device__ static int column_of(int j) {
        return threadIdx.x / 32 % warps_across * 8 * PatchColumns + threadIdx.x / 2 % 8 * 4 + j / 4 * 32 + j % 4;
    }
};

// A thread's share of the copies that fill a stage, for real operands that are not transposed. B moves in pieces of
// type Piece: float4, or float if unaligned.
template <typename S, typename Piece>
class Loader {
    static constexpr int a_rows_a_pass = S::threads / 8, a_passes = S::rows / a_rows_a_pass;
    static constexpr int a_copies = a_passes * (S::depth / 8);
    static constexpr int width = sizeof(Piece) / sizeof(float);
    static constexpr int b_across = S::columns / width, b_rows_a_pass = S::threads / b_across;
    static constexpr int b_copies = S::depth / b_rows_a_pass;
    static_assert(b_rows_a_pass >= 1 && b_copies >= 1, "a pass of the block covers whole rows of B's stage");

  public:
    static constexpr int copies = a_copies + b_copies;

    __device__ __forceinline__ Loader(const Problem<float> &problem, TilePlace tile, int k)
        : a_k(threadIdx.x % 8), b_k(threadIdx.x / b_across), ldb(problem.ldb) {
        const int top = tile.row * S::rows, left = tile.column * S::columns;
        const int a_row = threadIdx.x / 8, b_column = threadIdx.x % b_across * width;
        a_place = kept(a_k * S::a_pitch + a_row);
        b_place = kept(S::a_floats + b_k * S::columns + b_column);
#pragma unroll
        for (int pass = 0; pass < a_passes; pass++)
            a[pass] = lines_of_a(problem, tile.batch).data +
                      min(top + a_row + pass * a_rows_a_pass, problem.m - 1) * problem.lda + (k + a_k);
        b = lines_of_b(problem, tile.batch).data + (k + b_k) * ldb + min(left + b_column, problem.n - width);
    }

    // Starts copy number `index`. The first `skipped` values of K in the stage become zeros.
    __device__ __forceinline__ void copy(int index, float *stage, int skipped = 0) const {
        if (index < a_copies) {
            const int pass = index % a_passes, k = index / a_passes * 8;
            const int offset = k * S::a_pitch + pass * a_rows_a_pass;
            if (skipped && a_k + k < skipped)
                stage[a_place + offset] = 0;
            else
                copy_async<float>(stage + a_place, offset, a[pass] + k);
        } else {
            const int k = (index - a_copies) * b_rows_a_pass;
            if (skipped && b_k + k < skipped)
                *reinterpret_cast<Piece *>(stage + b_place + k * S::columns) = Piece{};
            else
                copy_async<Piece>(stage + b_place, k * S::columns, b + k * ldb);
        }
    }

    __device__ __forceinline__ void advance() {
#pragma unroll
        for (int pass = 0; pass < a_passes; pass++)
            a[pass] += S::depth;
        b += S::depth * ldb;
    }

  private:
    const int a_k, b_k;
    int a_place, b_place; // in a stage
    const long long ldb;
    const float *a[a_passes], *b;
};

// The same for any operands. It works out each address anew, which takes issue slots from the multiply-adds.
template <typename S, typename T>
class AnyLoader {
    static constexpr int a_copies = S::rows * S::depth / S::threads, b_copies = S::columns * S::depth / S::threads;

  public:
    static constexpr int copies = a_copies + b_copies;

    __device__ __forceinline__ AnyLoader(const Problem<T> &problem, TilePlace tile, int k)
        : a(lines_of_a(problem, tile.batch)), b(lines_of_b(problem, tile.batch)), top(tile.row * S::rows),
          left(tile.column * S::columns), first_k(k) {}

    __device__ __forceinline__ void copy(int index, float *stage, int skipped = 0) const {
        if (index < a_copies)
            copy_value<S::rows, S::a_pitch>(a, top, index, stage, skipped);
        else
            copy_value<S::columns, S::columns>(b, left, index - a_copies, stage + S::a_floats, skipped);
    }

    __device__ __forceinline__ void advance() { first_k += S::depth; }

  private:
    // Neighbouring threads take neighbours in memory.
    template <int Count, int Pitch>
    __device__ __forceinline__ void copy_value(const Lines<T> &lines, int first_line, int index, float *stage,
                                               int skipped) const {
        const unsigned number = index * S::threads + threadIdx.x;
        const int line = lines.runs_along_memory ? number / S::depth : number % Count;
        const int k = lines.runs_along_memory ? number % S::depth : number / Count;
        const int source = min(first_line + line, lines.count - 1), offset = k * Pitch + line;

        if (k < skipped)
            stage[offset] = 0;
        else if constexpr (is_complex<T>)
            stage[offset] = lines.at(source, first_k + k);
        else
            copy_async<float>(stage, offset, lines.data + source * lines.line_step + (first_k + k) * lines.k_step);
    }

    const Lines<T> a, b;
    const int top, left;
    int first_k;
};

// What a thread needs for one value of K: a piece of a column of A, and a piece of a row of B.
template <typename S>
struct Fragments {
    float a[S::patch_rows], b[S::patch_columns];

    __device__ __forceinline__ void read(const float *a_start, const float *b_start, int k) {
#pragma unroll
        for (int i = 0; i < S::patch_rows; i += 4)
            read_four(a + i, a_start + k * S::a_pitch + i * 4);
#pragma unroll
        for (int j = 0; j < S::patch_columns; j += 4)
            read_four(b + j, b_start + k * S::columns + j * 8);
    }

    // Going back and forth lets each multiply-add reuse an operand of the one before, which spares a register port.
    __device__ __forceinline__ void accumulate(float (&sums)[S::patch_rows][S::patch_columns]) const {
#pragma unroll
        for (int i = 0; i < S::patch_rows; i++)
#pragma unroll
            for (int step = 0; step < S::patch_columns; step++) {
                const int j = i % 2 ? S::patch_columns - 1 - step : step;
                sums[i][j] = fmaf(a[i], b[j], sums[i][j]);
            }
    }

  private:
    __device__ __forceinline__ static void read_four(float *to, const float *from) {
        const float4 four = *reinterpret_cast<const float4 *>(from);
        to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w;
    }
};

// Gives each thread its patch of the tile, summed over K from k_begin to just before k_end.
template <typename S, typename TileLoader, typename T>
__device__ __forceinline__ void multiply_tile(const Problem<T> &problem, TilePlace tile, int k_begin, int k_end,
                                              float *shared, float (&sums)[S::patch_rows][S::patch_columns]) {
    const int steps = ceil_div(k_end - k_begin, S::depth);
    const int skipped = steps * S::depth - (k_end - k_begin);
    TileLoader loader(problem, tile, k_begin - skipped);
    constexpr int copies = TileLoader::copies;

    __syncthreads(); // The block may still be reading its previous tile.
#pragma unroll
    for (int stage = 0; stage < S::stages - 1; stage++) {
        if (stage < steps) {
#pragma unroll
            for (int index = 0; index < copies; index++)
                loader.copy(index, shared + stage * S::stage_floats, stage == 0 ? skipped : 0);
        }
        loader.advance();
        commit_copies();
    }
#pragma unroll
    for (int i = 0; i < S::patch_rows; i++)
#pragma unroll
        for (int j = 0; j < S::patch_columns; j++)
            sums[i][j] = 0;
    await_copies<S::stages - 2>();

    int reading = 0, filling = (S::stages - 1) * S::stage_floats;
    Fragments<S> fragments[2];
    const float *a_start = shared + kept(S::row_of(0)), *b_start = shared + kept(S::a_floats + S::column_of(0));
    fragments[0].read(a_start, b_start, 0);
#pragma unroll 1
    for (int steps_left = steps; steps_left > 0; steps_left--) {
#pragma unroll
        for (int k = 0; k < S::depth; k++) {
            if (k == S::depth - 1) {
                // This stage's last fragments are in registers, so it can be refilled, and the next one is due.
                loader.advance();
                commit_copies();
                await_copies<S::stages - 2>();
                filling = reading;
                reading = reading == (S::stages - 1) * S::stage_floats ? 0 : reading + S::stage_floats;
            }
            fragments[(k + 1) % 2].read(a_start + reading, b_start + reading, (k + 1) % S::depth);
            // The copies go in four bursts: one would block the memory queue, and each costs three idle instructions.
            if (k % (S::depth / 4) == 0 && steps_left >= S::stages) {
                const int burst = k / (S::depth / 4);
#pragma unroll
                for (int index = burst * copies / 4; index < (burst + 1) * copies / 4; index++)
                    loader.copy(index, shared + filling);
            }
            fragments[k % 2].accumulate(sums);
        }
    }
}

} // namespace simt
} // namespace lathe
