/* Decides whether Lathe or cuBLAS runs a product. Whatever is in doubt goes to cuBLAS, so bad input gets its status. */
#ifndef LATHE_BLAS_ROUTE_H
#define LATHE_BLAS_ROUTE_H

#include "cublas.h"
#include "lookup.h"
#include "product.h"

/* Queues the product on Lathe's kernels if that is valid, faster and no less accurate. */
Verdict offer_product(const BlasProduct *product);

/* Counts the call for the report. True if it is done with, and then `status` is what to return. */
bool is_settled(Verdict verdict, CublasStatus *status);

/* cuBLAS may call its own entry points. While this is set, they are neither taken nor counted. */
extern _Thread_local bool is_inside_cublas;

/* clang-format off */
#define LISTED(...) __VA_ARGS__

/* Defines the entry point `name`, and its stand-in for dlsym. `parameters` and `arguments` are in parentheses. `offer`
 * gives a Verdict, and may use them and `caller`, an address from which to find the right cuBLAS. */
#define ENTRY_POINT(name, parameters, arguments, offer)                                                                \
    EXPORTED CublasStatus name parameters;                                                                             \
                                                                                                                       \
    static CublasStatus name##_from(const void *caller, LISTED parameters) {                                           \
        __typeof__(name) *original = (__typeof__(name) *)original_function(#name, caller);                             \
        if (!original)                                                                                                 \
            return CUBLAS_STATUS_NOT_INITIALIZED;                                                                      \
        if (is_inside_cublas)                                                                                          \
            return original arguments;                                                                                 \
                                                                                                                       \
        CublasStatus status;                                                                                           \
        if (is_settled(offer, &status))                                                                                \
            return status;                                                                                             \
                                                                                                                       \
        is_inside_cublas = true;                                                                                       \
        status = original arguments;                                                                                   \
        is_inside_cublas = false;                                                                                      \
        return status;                                                                                                 \
    }                                                                                                                  \
                                                                                                                       \
    CublasStatus name parameters { return name##_from(CALLER, LISTED arguments); }                                     \
                                                                                                                       \
    static StandIn name##_stand_in;                                                                                    \
    static CublasStatus name##_looked_up parameters { return name##_from(name##_stand_in.original, LISTED arguments); }\
    static StandIn name##_stand_in = {#name, (AnyFunction *)name##_looked_up};                                         \
    LIST_STAND_IN(name##_stand_in);
/* clang-format on */

#endif
