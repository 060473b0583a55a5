/* Oclgrind must find this race, and name its line. */
#include "check.cuh"

KERNEL(forgets_a_barrier, 1, 64, 1, 1) {
    __shared__ unsigned shared[64];
    shared[t] = t;
    scratch[t] = shared[63 - t];
}
