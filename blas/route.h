/* Decides whether Lathe or cuBLAS runs a product. Whatever is in doubt goes to cuBLAS, so bad input gets its status. */
#ifndef LATHE_BLAS_ROUTE_H
#define LATHE_BLAS_ROUTE_H

#include "cublas.h"
#include "original.h"
#include "product.h"

/* Queues the product on Lathe's kernels if that is valid, faster and no less accurate. */
Verdict offer_product(const BlasProduct *product);

/* Counts the call for the report. True if it is done with, and then `status` is what to return. */
bool is_settled(Verdict verdict, CublasStatus *status);

/* cuBLAS may call its own entry points. While this is set, they are neither taken nor counted. */
extern _Thread_local bool is_inside_cublas;

/* The body of the entry point `name`. `offer` gives a Verdict, and `arguments` are in parentheses. */
#define SETTLE_OR_PASS_ON(name, offer, arguments)                                                                      \
    do {                                                                                                               \
        __typeof__(name) *original = (__typeof__(name) *)original_function(#name, CALLER);                             \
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
    } while (0)

#endif
