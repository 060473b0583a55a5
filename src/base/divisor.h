#ifndef LATHE_BASE_DIVISOR_H
#define LATHE_BASE_DIVISOR_H

#include <stdint.h>
#include <stdlib.h>

/* Never negative; 0 if both are. */
static inline int64_t greatest_common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return llabs(a);
}

#endif
