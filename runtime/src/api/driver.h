/* The driver API is written in terms of the runtime's, whose error numbers it shares. */
#ifndef LATHE_RUNTIME_API_DRIVER_H
#define LATHE_RUNTIME_API_DRIVER_H

#include "core/entry.h"
#include "cuda.h"

/* Defines a function of the driver API by an expression that gives a cudaError_t. */
#define FORWARD(name, parameters, ...)                                                                                 \
    CUresult name parameters {                                                                                         \
        return (CUresult)UNNOTED((cudaError_t)(__VA_ARGS__));                                                          \
    }

#endif
