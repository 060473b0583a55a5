/* Questions about a parsed module. */
#include "ptx/ptx.h"

const PtxFunction *ptx_find_kernel(const PtxModule *module, const char *name) {
    LIST_EACH (kernel, module->kernels)
        if (equal((*kernel)->name, name))
            return *kernel;
    return NULL;
}

const PtxVariable *ptx_find_variable(const PtxModule *module, const char *name) {
    LIST_EACH (variable, module->variables)
        if (equal((*variable)->name, name))
            return *variable;
    return NULL;
}
