/* Fences where the device has no inline PTX. source.c defines FENCE for the device. */
#include "translate/emit/instructions.h"

void require_device_fences(Translation *t) {
    if (t->target->fences == FENCE_MISSING)
        reject_kernel(t,
                      "it needs a fence that reaches other blocks, as __threadfence and malloc do, and this device's "
                      "OpenCL has none (memory_scope_device)");
}

void emit_memory_fence(Translation *t) {
    if (!ptx_has(t->current, "cta") && t->current->opcode->space != PTX_SHARED)
        require_device_fences(t);
    emit_line(t, "FENCE;");
}
