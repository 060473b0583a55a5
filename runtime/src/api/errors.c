/* The last error, and the names of all. */
#include "core/context.h"
#include "cuda.h"

typedef struct {
    int code;
    const char *name, *driver_name, *meaning;
} ErrorText;

#define ERROR_ROW(name, NAME, code, meaning) {code, "cudaError" #name, "CUDA_ERROR_" #NAME, meaning},

static ErrorText describe_error(int code) {
    static const ErrorText rows[] = {{0, "cudaSuccess", "CUDA_SUCCESS", "no error"}, __LATHE_ERRORS(ERROR_ROW)};
    for (size_t i = 0; i < COUNT(rows); i++)
        if (rows[i].code == code)
            return rows[i];
    return (ErrorText){code, "unrecognized error code", NULL, "unrecognized error code"};
}

const char *cudaGetErrorString(cudaError_t error) {
    return describe_error(error).meaning;
}

const char *cudaGetErrorName(cudaError_t error) {
    return describe_error(error).name;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
    if (!name)
        return CUDA_ERROR_INVALID_VALUE;

    *name = describe_error(error).driver_name;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    CUresult result = cuGetErrorName(error, text);
    if (!result)
        *text = describe_error(error).meaning;
    return result;
}

cudaError_t cudaPeekAtLastError(void) {
    cudaError_t error = last_error_peek();
    return error ? error : context_current()->fault;
}

cudaError_t cudaGetLastError(void) {
    cudaError_t error = cudaPeekAtLastError();
    last_error_clear();
    return error;
}
