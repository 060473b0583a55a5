#include "core/driver_context.h"

enum { STACK_DEPTH = 32 };

static _Thread_local DriverContext *stack[STACK_DEPTH];
static _Thread_local unsigned depth;

DriverContext *driver_context_current(void) {
    return depth ? stack[depth - 1] : NULL;
}

cudaError_t driver_context_push(DriverContext *context) {
    REQUIRE(context && depth < STACK_DEPTH);
    stack[depth++] = context;
    return context_make_current(context->ordinal);
}

cudaError_t driver_context_pop(void) {
    if (!depth)
        return cudaErrorDeviceUninitialized;

    depth--;
    return depth ? context_make_current(stack[depth - 1]->ordinal) : cudaSuccess;
}
