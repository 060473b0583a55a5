/* Makes and checks large buffers where they lie. This compiles as CUDA and as OpenCL C. Each thread strides over the
 * buffer and leaves its own partial result, for the host to add up. */
#include "make_work.h"
#include "scan_work.h"

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
#define KERNEL __kernel void
#define THREAD ((Word)get_global_id(0))
#define THREADS ((Word)get_global_size(0))
#define SHARED __local
#define BLOCK_THREAD get_local_id(0)
#define BLOCK_THREADS get_local_size(0)
#else
#define KERNEL extern "C" __global__ void
#define THREAD ((Word)blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS ((Word)gridDim.x * blockDim.x)
#define SHARED __shared__
#define BLOCK_THREAD threadIdx.x
#define BLOCK_THREADS blockDim.x
#endif

KERNEL lathe_make(IN_BUFFER char *data, MakeWork work) {
    make_values(data, work, THREAD, THREADS);
}

KERNEL lathe_sum(IN_BUFFER const Word *words, Word count, IN_BUFFER Word *sums) {
    sums[THREAD] = sum_words(words, 0, count, THREAD, THREADS);
}

KERNEL lathe_scan(IN_BUFFER const char *actual, IN_BUFFER const char *expected, IN_BUFFER const char *initial,
                  IN_BUFFER const char *mask, ScanWork work, IN_BUFFER Tally *tallies) {
    tallies[THREAD] = scan_values(actual, expected, initial, mask, work, THREAD, THREADS);
}

/* Adds each run of `group` tallies into one, so that little has to cross to the host. */
KERNEL lathe_fold(IN_BUFFER const Tally *tallies, Word group, IN_BUFFER Tally *folded) {
    Tally sum = tallies[THREAD * group];
    for (Word i = 1; i < group; i++)
        sum = add_tallies(sum, tallies[THREAD * group + i]);
    folded[THREAD] = sum;
}

/* Enough blocks run at once to cover a multiprocessor's shared memory, and every GPU allows a block this much. */
KERNEL lathe_fill_shared(unsigned pattern) {
    SHARED volatile unsigned words[8000];
    for (unsigned i = BLOCK_THREAD; i < 8000; i += BLOCK_THREADS)
        words[i] = pattern;
}
