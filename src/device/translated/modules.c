/* Loads and unloads modules. A sweep or a suite loads the same code for each size and data set, and building its
 * kernels again would take longer than checking them. So a module with no variables, which holds nothing that a launch
 * changes, stays after it is unloaded, and serves the next load of the same code. */
#include <string.h>

#include "device/translated/state.h"

enum { MOST_IDLE_MODULES = 24 };

static bool place_variables(AddressSpace *memory, Module *module, Error *err) {
    const uint64_t zero = 0;
    module->layout = lay_out_variables(&module->arena, module->ptx);
    size_t size_bytes = ROUND_UP(module->layout.size_bytes, 16) + module->layout.alignment - 256;
    if (!module->layout.size_bytes)
        return true;

    if (!address_space_allocate(memory, size_bytes, &module->variable_block, err) ||
        !address_space_fill(memory, module->variable_block, size_bytes, &zero, sizeof zero, err))
        return false;
    module->variables = ROUND_UP(module->variable_block, module->layout.alignment);

    LIST_EACH (variable, module->ptx->variables) {
        Bytes bytes = variable_initial_value(&module->arena, &module->layout, *variable, module->variables);
        if (variable_has_storage(*variable) &&
            !address_space_write(memory, module->variables + module->layout.offsets[(*variable)->index], bytes.data,
                                 bytes.size_bytes, err))
            return false;
    }
    return true;
}

static void free_module(TranslatedDevice *device, Module *module) {
    LIST_EACH (variant, device->variants)
        if (*variant && (*variant)->kernel->module == module)
            translated_release_variant(device, *variant);
    address_space_release(&device->memory, module->variable_block);
    arena_free(&module->arena);
}

static bool read_module(TranslatedDevice *device, Module *module, Error *err) {
    const char *path = module->path;
    if (starts_with(module->text, "\177ELF"))
        return fail(err, STATUS_COMPILE_FAILED,
                    "%s is machine code for NVIDIA's GPUs, and runs only on the CUDA driver",
                    path ? path : "the module");

    module->ptx = ptx_parse(&module->arena, module->text, path, err);
    return module->ptx && place_variables(&device->memory, module, err);
}

static Module *take_idle_module(TranslatedDevice *device, size_t place) {
    Module **idle = device->idle_modules.items;
    Module *module = idle[place];

    device->idle_modules.count--;
    for (size_t i = place; i < device->idle_modules.count; i++)
        idle[i] = idle[i + 1];
    return module;
}

static bool is_module_of(const Module *module, const ModuleSource *source) {
    if (module->checked != source->checked || !equal(module->path, source->path))
        return false;
    return module->text_bytes == source->code.size_bytes &&
           !memcmp(module->text, source->code.data, module->text_bytes);
}

Module *translated_load(Device *base, const ModuleSource *source, Text *log, Error *err) {
    (void)log;
    TranslatedDevice *device = translated_device(base);
    for (size_t i = 0; i < device->idle_modules.count; i++)
        if (is_module_of(device->idle_modules.items[i], source))
            return take_idle_module(device, i);

    Arena arena = {0};
    Module *module = NEW(&arena, Module);
    module->arena = arena;
    module->checked = source->checked;
    module->path = arena_strdup(&module->arena, source->path);
    module->text = arena_copy(&module->arena, source->code.data, source->code.size_bytes);
    module->text_bytes = source->code.size_bytes;

    if (read_module(device, module, err))
        return module;
    free_module(device, module);
    return NULL;
}

void translated_unload(Device *base, Module *module) {
    TranslatedDevice *device = translated_device(base);
    if (module->layout.size_bytes) {
        free_module(device, module);
        return;
    }

    if (device->idle_modules.count == MOST_IDLE_MODULES)
        free_module(device, take_idle_module(device, 0));
    LIST_PUSH(&device->arena, device->idle_modules, module);
}

void translated_free_idle_modules(TranslatedDevice *device) {
    LIST_EACH (module, device->idle_modules)
        free_module(device, *module);
    device->idle_modules.count = 0;
}

Kernel *translated_find_kernel(Device *device, Module *module, const char *symbol, Error *err) {
    (void)device;
    Kernel *kernel = map_get(&module->kernels, symbol);
    if (kernel)
        return kernel;

    const PtxFunction *ptx = ptx_find_kernel(module->ptx, symbol);
    if (!ptx) {
        fail(err, STATUS_BAD_INPUT, "the module has no kernel '%s'", symbol);
        return NULL;
    }

    kernel = NEW(&module->arena, Kernel);
    *kernel = (Kernel){module, ptx};
    map_put(&module->arena, &module->kernels, ptx->name, kernel);
    return kernel;
}

bool translated_find_variable(Device *device, Module *module, const char *symbol, Memory *memory, Error *err) {
    (void)device;
    const PtxVariable *variable = ptx_find_variable(module->ptx, symbol);
    if (!variable || !variable_has_storage(variable))
        return fail(err, STATUS_BAD_INPUT, "the module has no variable '%s'", symbol);

    uint64_t address = module->variables + module->layout.offsets[variable->index];
    *memory = (Memory){(void *)address, address, variable->size_bytes};
    return true;
}
