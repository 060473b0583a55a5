/* COCL_DUMP_CONFIG names a file that says which buffers to print after which kernels. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/document.h"
#include "base/expr.h"
#include "compat/coriander.h"
#include "core/blocks.h"
#include "core/trace.h"
#include "core/transfer.h"

enum { DUMP_LINE_LENGTH = 70 };

/* A launch as Coriander's dump entries count it. */
typedef struct {
    Strings slots; /* a pointer or NULL for each argument, and after a structure each pointer in it */
    LIST(const MemoryBlock *) clmems; /* the allocations that they point into, each once */
} DumpBuffers;

static size_t clmem_index(const DumpBuffers *buffers, const MemoryBlock *block) {
    size_t index = 0;
    while (index < buffers->clmems.count && buffers->clmems.items[index] != block)
        index++;
    return index;
}

static DumpBuffers find_buffers(Arena *arena, const PtxFunction *function, const KernelArg *args, size_t count) {
    DumpBuffers buffers = {0};
    for (size_t i = 0; i < count; i++) {
        size_t first = buffers.slots.count;
        if (function->parameters.items[i]->is_array)
            LIST_PUSH(arena, buffers.slots, NULL);
        for (size_t word = 0; word < args[i].size_bytes / 8; word++) {
            const MemoryBlock *block = block_find(argument_word(&args[i], word));
            if (block)
                LIST_PUSH(arena, buffers.slots, argument_word(&args[i], word));
            if (block && clmem_index(&buffers, block) == buffers.clmems.count)
                LIST_PUSH(arena, buffers.clmems, block);
        }
        if (buffers.slots.count == first)
            LIST_PUSH(arena, buffers.slots, NULL);
    }
    return buffers;
}

/* Leaves `value` alone if the entry has no such key. */
static bool entry_number(const json_t *entry, const char *key, uint64_t limit, uint64_t *value, Error *err) {
    const char *text = json_get_string(entry, key);
    if (text && !expr_count(text, NULL, value, err))
        return error_context(err, "%s", key);
    return !text || *value < limit ||
           fail(err, STATUS_BAD_INPUT, "%s is %s, but must be below %" PRIu64, key, text, limit);
}

static bool entry_address(const json_t *entry, const DumpBuffers *buffers, const char **address, Error *err) {
    uint64_t absolute = 0, slot = UINT64_MAX, clmem = UINT64_MAX, offset_bytes = 0;
    if (!entry_number(entry, "virtualaddress", UINT64_MAX, &absolute, err) ||
        !entry_number(entry, "offsetarg", buffers->slots.count, &slot, err) ||
        !entry_number(entry, "offsetbytes", UINT64_MAX, &offset_bytes, err) ||
        (slot == UINT64_MAX && !entry_number(entry, "clmem", buffers->clmems.count, &clmem, err)))
        return false;

    if (json_object_get(entry, "virtualaddress"))
        *address = (const char *)absolute;
    else if (slot != UINT64_MAX)
        *address = buffers->slots.items[slot];
    else if (clmem != UINT64_MAX)
        *address = buffers->clmems.items[clmem]->start + offset_bytes;
    else
        return fail(err, STATUS_BAD_INPUT, "an entry needs offsetarg, clmem or virtualaddress");
    return true;
}

static void print_values(Arena *arena, Scalar scalar, const char *bytes, size_t count) {
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        Number value = scalar_load(scalar, bytes + i * scalars[scalar].size_bytes);
        if (!length)
            printf("    ");
        length += value.is_real ? printf("%g ", value.real) : printf("%s ", number_format(arena, value));

        if (length > DUMP_LINE_LENGTH || i + 1 == count) {
            putchar('\n');
            length = 0;
        }
    }
}

static bool dump_entry(Arena *arena, const json_t *entry, size_t index, const DumpBuffers *buffers, Error *err) {
    const char *type = json_get_string(entry, "type"), *address = NULL;
    Scalar scalar;
    uint64_t count = 0;
    if (!type || !scalar_from_name(type, &scalar) || !json_object_get(entry, "count"))
        return fail(err, STATUS_BAD_INPUT, "an entry needs a count and a type, such as float or int32");

    if (!entry_number(entry, "count", UINT32_MAX, &count, err) || !entry_address(entry, buffers, &address, err))
        return false;

    const MemoryBlock *block = block_find(address);
    if (!block) {
        printf("  Dumping buffer %zu\n    [Null]\n", index);
        return true;
    }

    size_t size_bytes = count * scalars[scalar].size_bytes, offset_bytes = address - block->start;
    if (size_bytes > block->size_bytes - offset_bytes)
        return fail(err, STATUS_BAD_INPUT, "%" PRIu64 " values at offset %zu do not fit in a buffer of %zu bytes",
                    count, offset_bytes, block->size_bytes);
    char *bytes = arena_alloc(arena, size_bytes);
    if (copy_now(bytes, address, size_bytes))
        return fail(err, STATUS_LAUNCH_FAILED, "the buffer cannot be read");

    printf("  Dumping buffer %zu clmem%zu offset=%zu %ss:\n", index, clmem_index(buffers, block), offset_bytes, type);
    print_values(arena, scalar, bytes, count);
    return true;
}

/* The linker's name, with or without the buffer numbers that Coriander adds, or the function's plain name. */
static bool key_names(Arena *arena, const char *key, const char *symbol) {
    if (starts_with(key, symbol)) {
        const char *rest = key + strlen(symbol);
        return !*rest || (*rest == '_' && !rest[strspn(rest, "_0123456789")]);
    }
    return starts_with(symbol, "_Z") && strstr(symbol, arena_format(arena, "%zu%s", strlen(key), key));
}

static void dump_entries(Arena *arena, const Document *config, const char *key, const DumpBuffers *buffers) {
    const json_t *entries = json_object_get(config->root, key);
    printf("Dumping for %s in dump config\n", key);
    if (!json_is_array(entries))
        report(cudaSuccess, "%s: '%s' must hold a list of entries", config->path, key);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const char *stop = json_get_string(entry, "stopafter");
        Error err;
        if (!dump_entry(arena, entry, i, buffers, &err)) {
            error_locate(&err, document_locate(config, arena_format(arena, "/%s/%zu", key, i)));
            report_error(cudaSuccess, &err);
        }
        if (stop && !equal(stop, "false") && !equal(stop, "0"))
            exit(0);
    }
    fflush(stdout);
}

/* Its root is NULL where there is no such file. */
static const Document *dump_config(void) {
    static Arena lasting;
    static Document config;
    static bool was_read;
    if (was_read)
        return &config;
    was_read = true;

    const char *path = getenv("COCL_DUMP_CONFIG");
    Error err;
    if (path && *path && !document_read(&lasting, path, &config, &err)) {
        config.root = NULL;
        report(cudaSuccess, "COCL_DUMP_CONFIG: %s", err.message);
    }
    return &config;
}

cudaError_t coriander_dump_after_launch(Context *context, const KernelLaunch *launch, const KernelArg *args,
                                        size_t count) {
    const Document *config = dump_config();
    if (!config->root)
        return cudaSuccess;

    Arena arena = {0};
    const PtxFunction *function = translated_kernel_ptx(launch->symbol->kernels[context->ordinal]);
    DumpBuffers buffers = find_buffers(&arena, function, args, count);

    const char *key;
    json_t *entries;
    json_object_foreach (config->root, key, entries)
        if (key_names(&arena, key, launch->symbol->name))
            dump_entries(&arena, config, key, &buffers);
    arena_free(&arena);
    return context->fault;
}
