/* What each object file registers as the program starts, and loading it on a device when it is first used.
 * Registering makes no OpenCL call and reads no PTX. */
#include <dlfcn.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "ptx/stamp.h"
#include "runtime.h"

typedef struct {
    int32_t magic, version;
    const char *data;
} ImageWrapper;

/* Clang's constructors call these. */
EXPORT Image *__cudaRegisterFatBinary(const ImageWrapper *wrapper);
EXPORT void __cudaRegisterFatBinaryEnd(Image *image);
EXPORT void __cudaUnregisterFatBinary(Image *image);
EXPORT int __cudaRegisterFunction(Image *image, const void *stub, const char *name);
EXPORT void __cudaRegisterVar(Image *image, void *shadow, const char *name, const char *same_name, int is_extern,
                              size_t size_bytes);
EXPORT void __cudaRegisterTexture(Image *image, void *shadow, const char *name);
EXPORT void __cudaRegisterSurface(Image *image, void *shadow, const char *name);
/* lathe_cuda.h's constructor, which runs before those, calls this with the bounds of its program's section of
 * __managed__ variables. */
EXPORT void __lathe_register_managed(const char *start, const char *end);

static Image *images;
static void *symbols_by_host;
static Arena lasting;
typedef struct {
    const char *start, *end;
} Section;
static LIST(Section) managed_sections;

static int compare_hosts(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const Symbol *)left)->host, b = (uintptr_t)((const Symbol *)right)->host;
    return (a > b) - (a < b);
}

Symbol *symbol_find(const void *host) {
    Symbol key;
    key.host = host;
    Symbol **found = tfind(&key, &symbols_by_host, compare_hosts);
    return found ? *found : NULL;
}

static Image *add_image(const char *ptx, const void *owner) {
    Image *image = calloc(1, sizeof *image);
    if (!image)
        abort();
    *image = (Image){.ptx = ptx, .owner = owner, .next = images};
    return images = image;
}

static Symbol *add_symbol(Image *image, Symbol fields) {
    if (image->registrations > 1)
        return NULL;
    runtime_lock();
    Symbol *symbol = arena_copy(&image->arena, &fields, sizeof fields);
    symbol->image = image;
    symbol->next = image->symbols;
    image->symbols = symbol;
    if (symbol->host && !tsearch(symbol, &symbols_by_host, compare_hosts))
        abort();
    runtime_unlock(cudaSuccess);
    return symbol;
}

Image *__cudaRegisterFatBinary(const ImageWrapper *wrapper) {
    Dl_info object = {0};
    dladdr(wrapper, &object);
    runtime_lock();
    Image *image = images;
    while (image && image->wrapper != wrapper)
        image = image->next;
    image = image ? image : add_image(wrapper->data, object.dli_fbase);
    image->wrapper = wrapper;
    image->registrations++;
    runtime_unlock(cudaSuccess);
    return image;
}

int __cudaRegisterFunction(Image *image, const void *stub, const char *name) {
    add_symbol(image, (Symbol){stub, name, .is_kernel = true});
    return 0;
}

void __cudaRegisterVar(Image *image, void *shadow, const char *name, const char *same_name, int is_extern,
                       size_t size_bytes) {
    (void)same_name;
    if (!is_extern)
        add_symbol(image, (Symbol){shadow, name, .size_bytes = size_bytes});
}

void __cudaRegisterTexture(Image *image, void *shadow, const char *name) {
    add_symbol(image, (Symbol){shadow, name});
}

void __cudaRegisterSurface(Image *image, void *shadow, const char *name) {
    add_symbol(image, (Symbol){shadow, name});
}

static bool is_managed(const Symbol *symbol) {
    LIST_EACH (section, managed_sections)
        if ((const char *)symbol->host >= section->start && (const char *)symbol->host < section->end)
            return true;
    return false;
}

/* Only the PTX has a variable's initial value, and the host may read a managed one before any call. */
static void initialise_managed(Image *image) {
    Arena arena = {0};
    Error ignored; /* loading reports it */
    const PtxModule *module = NULL;
    for (Symbol *symbol = image->symbols; symbol; symbol = symbol->next) {
        if (symbol->is_managed || !is_managed(symbol))
            continue;
        symbol->is_managed = true;
        module = module ? module : ptx_parse(&arena, image->ptx, "", &ignored);
        const PtxVariable *variable = module ? ptx_find_variable(module, symbol->name) : NULL;
        if (variable && variable->initial.size_bytes)
            memcpy((void *)symbol->host, variable->initial.data, MIN(variable->initial.size_bytes, symbol->size_bytes));
    }
    arena_free(&arena);
}

void __lathe_register_managed(const char *start, const char *end) {
    runtime_lock();
    if (start && (!managed_sections.count || managed_sections.items[managed_sections.count - 1].start != start))
        LIST_PUSH(&lasting, managed_sections, (Section){start, end});
    runtime_unlock(cudaSuccess);
}

void __cudaRegisterFatBinaryEnd(Image *image) {
    runtime_lock();
    initialise_managed(image);
    runtime_unlock(cudaSuccess);
}

/* The device's module stays until the device is closed: at exit, the driver may be gone by now. */
static void remove_image(Image *image) {
    for (Symbol *symbol = image->symbols; symbol; symbol = symbol->next) {
        Block *mirror = symbol->is_managed ? block_find(symbol->host) : NULL;
        if (mirror)
            block_remove(mirror);
        if (symbol->host && symbol_find(symbol->host) == symbol)
            tdelete(symbol, &symbols_by_host, compare_hosts);
    }
    for (Image **link = &images, *other; (other = *link);) {
        if (other->leader == image)
            other->leader = NULL;
        if (other == image)
            *link = other->next;
        else
            link = &other->next;
    }
    arena_free(&image->arena);
    free(image);
}

void __cudaUnregisterFatBinary(Image *image) {
    runtime_lock();
    if (!--image->registrations)
        remove_image(image);
    runtime_unlock(cudaSuccess);
}

int image_count(void) {
    int count = 0;
    for (const Image *image = images; image; image = image->next)
        count++;
    return count;
}

static bool is_from_lathe(const Image *image) {
    return ptx_read_stamp(image->ptx).is_from_lathe;
}

static bool are_linkable(const Image *a, const Image *b) {
    return a->owner && a->owner == b->owner && !b->leader && is_from_lathe(b);
}

/* If any file of a program needs another's device code, all of them become one module. */
static void choose_leader(Image *image) {
    Map imports = {0};
    unsigned relocatable_count = 0;
    for (const Image *other = images; other; other = other->next)
        if (are_linkable(image, other)) {
            ptx_find_imports(&image->arena, other->ptx, &imports);
            relocatable_count += ptx_read_stamp(other->ptx).is_relocatable;
        }
    bool must_link = imports.count > 0 || relocatable_count > 1;
    Text linked = {.arena = &image->arena};
    unsigned index = 0;
    for (Image *other = images; other; other = other->next) {
        if (other != image && !are_linkable(image, other))
            continue;
        other->leader = must_link ? image : other;
        other->arch = ptx_read_stamp(other->ptx).arch;
        if (must_link) {
            other->private_suffix = arena_format(&other->arena, "$%u", index++);
            ptx_append(&linked, other->ptx, &imports, other->private_suffix);
        }
    }
    if (must_link)
        image->ptx = linked.data;
}

/* A symbol's name in its module. */
static const char *linked_name(const Symbol *symbol, const Module *module) {
    Image *image = symbol->image;
    if (!image->private_suffix)
        return symbol->name;
    const char *name = arena_format(&image->arena, "%s%s", symbol->name, image->private_suffix);
    const PtxModule *ptx = translated_module_ptx(module);
    return ptx_find_kernel(ptx, name) || ptx_find_variable(ptx, name) ? name : symbol->name;
}

static bool find_variable(Context *context, Module *module, const Symbol *symbol, Memory *memory) {
    Error ignored;
    return context->device->backend->find_variable(context->device, module, linked_name(symbol, module), memory,
                                                   &ignored);
}

static void mirror_managed_variables(Context *context, const Image *leader, Module *module) {
    for (const Image *image = images; image; image = image->next)
        for (Symbol *symbol = image->symbols; symbol && image->leader == leader; symbol = symbol->next) {
            Memory memory;
            if (symbol->is_managed && !block_find(symbol->host) && find_variable(context, module, symbol, &memory))
                mirror_start(
                    block_add(context, BLOCK_MANAGED_VARIABLE, (void *)symbol->host, symbol->size_bytes, memory));
        }
}

static cudaError_t image_module(Context *context, Image *image, Module **module) {
    if (!image->leader && !is_from_lathe(image))
        return report(cudaErrorInvalidKernelImage,
                      "this device code was not compiled by `lathe cc`, and Lathe does not "
                      "translate what other compilers made; compile its source again");
    if (!image->leader)
        choose_leader(image);
    image = image->leader;
    *module = image->loaded[context->ordinal].module;
    if (*module && image->loaded[context->ordinal].resets == context->resets)
        return cudaSuccess;
    Error err;
    ModuleSource source = {.code = {image->ptx, strlen(image->ptx)}, .path = "the program's device code"};
    if (!(*module = context->device->backend->load(context->device, &source, NULL, &err)))
        return report_error(cudaErrorInvalidKernelImage, &err);
    image->loaded[context->ordinal].module = *module;
    image->loaded[context->ordinal].resets = context->resets;
    for (Image *member = images; member; member = member->next)
        for (Symbol *symbol = member->symbols; symbol && member->leader == image; symbol = symbol->next)
            symbol->kernels[context->ordinal] = NULL;
    mirror_managed_variables(context, image, *module);
    return cudaSuccess;
}

cudaError_t symbol_kernel(Context *context, Symbol *symbol, Kernel **kernel) {
    Module *module;
    Error err;
    if (!symbol || !symbol->is_kernel)
        return cudaErrorInvalidDeviceFunction;
    TRY(image_module(context, symbol->image, &module));
    Kernel **found = &symbol->kernels[context->ordinal];
    if (!*found)
        *found = context->device->backend->find_kernel(context->device, module, linked_name(symbol, module), &err);
    *kernel = *found;
    return *kernel ? cudaSuccess : report_error(cudaErrorInvalidDeviceFunction, &err);
}

cudaError_t symbol_memory(Context *context, const Symbol *symbol, Memory *memory) {
    Module *module;
    if (!symbol || symbol->is_kernel)
        return cudaErrorInvalidSymbol;
    TRY(image_module(context, symbol->image, &module));
    if (symbol->is_managed)
        *memory = memory_at(symbol->host, symbol->size_bytes);
    else if (!find_variable(context, module, symbol, memory))
        return cudaErrorInvalidSymbol;
    return cudaSuccess;
}

static const Symbol *variable_named(const char *name) {
    for (const Image *image = images; image && name; image = image->next)
        for (const Symbol *symbol = image->symbols; symbol; symbol = symbol->next)
            if (!symbol->is_kernel && equal(symbol->name, name))
                return symbol;
    return NULL;
}

cudaError_t variable_memory(const void *host, Memory *memory) {
    const Symbol *symbol = symbol_find(host);
    return symbol_memory(context_current(), symbol ? symbol : variable_named(host), memory);
}

cudaError_t image_load(const char *ptx, Image **image) {
    Module *module;
    *image = add_image(NULL, NULL);
    (*image)->ptx = arena_strdup(&(*image)->arena, ptx);
    cudaError_t error = image_module(context_current(), *image, &module);
    if (error)
        remove_image(*image);
    return error;
}

cudaError_t image_symbol(Image *image, const char *name, bool is_kernel, Symbol **symbol) {
    Module *module;
    TRY(image_module(context_current(), image, &module));
    const PtxModule *ptx = translated_module_ptx(module);
    if (is_kernel ? !ptx_find_kernel(ptx, name) : !ptx_find_variable(ptx, name))
        return cudaErrorSymbolNotFound;
    for (*symbol = image->symbols; *symbol && !equal((*symbol)->name, name);)
        *symbol = (*symbol)->next;
    if (!*symbol)
        *symbol = add_symbol(image, (Symbol){.name = arena_strdup(&image->arena, name), .is_kernel = is_kernel});
    return cudaSuccess;
}

cudaError_t image_unload(Image *image) {
    Context *context = context_current();
    Module *module;
    TRY(context_wait(context));
    TRY(image_module(context, image, &module));
    context->device->backend->unload(context->device, module);
    remove_image(image);
    return cudaSuccess;
}
