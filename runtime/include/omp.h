/* gcc always has this header, so programs include it even when they are built without OpenMP. Clang has it only with
 * LLVM's OpenMP library; without that, these are the answers for a program with one thread. */
#pragma once
#pragma GCC system_header

#if __has_include_next(<omp.h>) && defined(__CUDA_ARCH__)
/* The device pass has _OPENMP as the host pass does, but cannot read the OpenMP directives that LLVM's header uses. */
#pragma push_macro("_OPENMP")
#undef _OPENMP
#include_next <omp.h>
#pragma pop_macro("_OPENMP")
#elif __has_include_next(<omp.h>)
#include_next <omp.h>
#elif defined(_OPENMP)
#error "OpenMP in a CUDA file needs LLVM's OpenMP library (libomp-dev on Debian)"
#else
#include <time.h>

static inline int omp_get_thread_num(void) {
    return 0;
}

static inline int omp_get_num_threads(void) {
    return 1;
}

static inline int omp_get_max_threads(void) {
    return 1;
}

static inline void omp_set_num_threads(int count) {
    (void)count;
}

static inline double omp_get_wtime(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}
#endif
