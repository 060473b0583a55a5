/* For programs that open cuBLAS themselves and take its functions from dlsym, as JAX and TensorFlow do. */
#ifndef LATHE_BLAS_LOOKUP_H
#define LATHE_BLAS_LOOKUP_H

#include "original.h"

/* What dlsym gives in place of one of cuBLAS's entry points. */
typedef struct {
    const char *name;
    AnyFunction *function;
    void *_Atomic original; /* what dlsym found */
} StandIn;

/* The linker gathers these into one array. */
#define LIST_STAND_IN(stand_in)                                                                                        \
    __attribute__((used, section("stand_ins"))) static StandIn *const stand_in##_entry = &stand_in

/* dlsym as it is without this library. */
void *plain_dlsym(void *library, const char *name);

#endif
