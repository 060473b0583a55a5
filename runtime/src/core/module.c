#include "core/module.h"

#include <string.h>

#include "core/mirror.h"
#include "ptx/link.h"
#include "ptx/stamp.h"

static bool is_from_lathe(const CodeImage *image) {
    return ptx_read_stamp(image->ptx).is_from_lathe;
}

static bool are_linkable(const CodeImage *a, const CodeImage *b) {
    return a->owner && a->owner == b->owner && !b->leader && is_from_lathe(b);
}

/* If any file of a program needs another's device code, or several are relocatable, all become one module. */
static void choose_leader(CodeImage *image) {
    Map imports = {0};
    unsigned relocatable_count = 0;
    for (const CodeImage *other = images_first(); other; other = other->next) {
        if (!are_linkable(image, other))
            continue;
        ptx_find_imports(&image->arena, other->ptx, &imports);
        if (ptx_read_stamp(other->ptx).is_relocatable) {
            ptx_find_weak_functions(&image->arena, other->ptx, &imports);
            relocatable_count++;
        }
    }

    bool must_link = imports.count > 0 || relocatable_count > 1;
    Text linked = {.arena = &image->arena};
    unsigned index = 0;
    for (CodeImage *other = images_first(); other; other = other->next) {
        if (other != image && !are_linkable(image, other))
            continue;
        other->leader = must_link ? image : other;
        if (must_link) {
            other->private_suffix = arena_format(&other->arena, "$%u", index++);
            ptx_append(&linked, other->ptx, &imports, other->private_suffix);
        }
    }

    if (must_link)
        image->ptx = linked.data;
}

/* A symbol's name in its module. */
static const char *linked_name(const ImageSymbol *symbol, const Module *module) {
    CodeImage *image = symbol->image;
    if (!image->private_suffix)
        return symbol->name;

    const char *name = arena_format(&image->arena, "%s%s", symbol->name, image->private_suffix);
    const PtxModule *ptx = translated_module_ptx(module);
    return ptx_find_kernel(ptx, name) || ptx_find_variable(ptx, name) ? name : symbol->name;
}

static bool find_variable(Context *context, Module *module, const ImageSymbol *symbol, Memory *memory) {
    Error ignored;
    return context->device->backend->find_variable(context->device, module, linked_name(symbol, module), memory,
                                                   &ignored);
}

/* A __managed__ variable may start as the address of a __device__ one, which the host's copy could not know. */
static void fetch_initial_addresses(Context *context, Module *module, const ImageSymbol *symbol, Memory memory) {
    const PtxVariable *variable = ptx_find_variable(translated_module_ptx(module), linked_name(symbol, module));
    LIST_EACH (relocation, variable->relocations) {
        char *host = (char *)symbol->host + relocation->offset_bytes;
        const uint64_t unset = 0;
        Error ignored; /* the next call meets it too */
        if (!memcmp(host, &unset, relocation->size_bytes))
            context->device->backend->read(context->device, &memory, relocation->offset_bytes, host,
                                           relocation->size_bytes, &ignored);
    }
}

static void bind_symbols(Context *context, CodeImage *image, Module *module) {
    for (ImageSymbol *symbol = image->symbols; symbol; symbol = symbol->next) {
        symbol->kernels[context->ordinal] = NULL;

        Memory memory;
        if (!symbol->is_managed || block_find(symbol->host) || !find_variable(context, module, symbol, &memory))
            continue;
        fetch_initial_addresses(context, module, symbol, memory);
        mirror_add(block_add(context, BLOCK_MANAGED_VARIABLE, (void *)symbol->host, symbol->size_bytes, memory));
    }
}

cudaError_t image_module(Context *context, CodeImage *image, Module **module) {
    if (!image->leader && !is_from_lathe(image))
        return report(cudaErrorInvalidKernelImage,
                      "this device code was not compiled by `lathe cc`, and Lathe does not "
                      "translate what other compilers made; compile its source again");
    if (!image->leader)
        choose_leader(image);

    CodeImage *leader = image->leader;
    *module = leader->loaded[context->ordinal].module;
    if (*module && leader->loaded[context->ordinal].resets == context->resets)
        return cudaSuccess;

    Error err;
    ModuleSource source = {.code = {leader->ptx, strlen(leader->ptx)}, .path = "the program's device code"};
    *module = context->device->backend->load(context->device, &source, NULL, &err);
    if (!*module)
        return report_error(cudaErrorInvalidKernelImage, &err);
    leader->loaded[context->ordinal].module = *module;
    leader->loaded[context->ordinal].resets = context->resets;

    for (CodeImage *member = images_first(); member; member = member->next)
        if (member->leader == leader)
            bind_symbols(context, member, *module);
    return cudaSuccess;
}

void images_load_managed(Context *context) {
    for (CodeImage *image = images_first(); image; image = image->next) {
        const ImageSymbol *symbol = image->symbols;
        while (symbol && !symbol->is_managed)
            symbol = symbol->next;

        Module *module;
        if (symbol)
            image_module(context, image, &module);
    }
}

cudaError_t symbol_kernel(Context *context, ImageSymbol *symbol, Kernel **kernel) {
    if (!symbol || !symbol->is_kernel)
        return cudaErrorInvalidDeviceFunction;
    Module *module;
    TRY(image_module(context, symbol->image, &module));

    Error err;
    Kernel **found = &symbol->kernels[context->ordinal];
    if (!*found)
        *found = context->device->backend->find_kernel(context->device, module, linked_name(symbol, module), &err);
    *kernel = *found;
    return *kernel ? cudaSuccess : report_error(cudaErrorInvalidDeviceFunction, &err);
}

cudaError_t symbol_memory(Context *context, const ImageSymbol *symbol, Memory *memory) {
    if (!symbol || symbol->is_kernel)
        return cudaErrorInvalidSymbol;
    Module *module;
    TRY(image_module(context, symbol->image, &module));

    if (symbol->is_managed)
        *memory = memory_at(symbol->host, symbol->size_bytes);
    else if (!find_variable(context, module, symbol, memory))
        return cudaErrorInvalidSymbol;
    return cudaSuccess;
}

cudaError_t variable_memory(const void *host, Memory *memory) {
    const ImageSymbol *symbol = symbol_find(host);
    for (const CodeImage *image = images_first(); image && host && !symbol; image = image->next)
        symbol = image_symbol_named(image, host);
    return symbol_memory(context_current(), symbol, memory);
}
