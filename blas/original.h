/* Finds the functions of the cuBLAS that a caller would have reached without this library. */
#ifndef LATHE_BLAS_ORIGINAL_H
#define LATHE_BLAS_ORIGINAL_H

#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

typedef void AnyFunction(void);

/* `name` must be a string literal, and `caller` an address in the calling code. NULL if no cuBLAS is loaded. */
AnyFunction *original_function(const char *name, const void *caller);

/* Whether two addresses lie in one executable or shared library. */
bool is_in_same_object(const void *first, const void *second);

bool is_in_cublas(const void *address);

/* Keeps the library that holds `address` from being unloaded. */
void keep_loaded(const void *address);

#endif
