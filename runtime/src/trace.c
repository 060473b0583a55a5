/* Looking at launches: LATHE_TRACE prints each with its arguments, and COCL_DUMP_CONFIG prints buffers after it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/document.h"
#include "base/expr.h"
#include "runtime.h"

enum { SHOWN_BYTES = 32, DUMP_LINE_LENGTH = 70 };

static const char *word_at(const KernelArg *arg, size_t index) {
    const char *word;
    memcpy(&word, (const char *)arg->bytes + index * sizeof word, sizeof word);
    return word;
}

static void describe_pointer(Text *text, const char *pointer, const Block *block) {
    static const char *const kinds[] = {"device", "managed", "pinned", "registered", "managed"};
    text_format(text, "%p (%s memory of %zu bytes, at offset %td)", (const void *)pointer, kinds[block->kind],
                block->size_bytes, pointer - block->start);
}

static void describe_argument(Text *text, const PtxVariable *parameter, const KernelArg *arg) {
    static const Scalar integers[] = {[1] = SCALAR_I8, [2] = SCALAR_I16, [4] = SCALAR_I32, [8] = SCALAR_I64};
    if (parameter->is_array || arg->size_bytes >= COUNT(integers)) {
        text_format(text, "%zu bytes:", arg->size_bytes);
        for (size_t i = 0; i < MIN(arg->size_bytes, SHOWN_BYTES); i++)
            text_format(text, "%s%02x", i % 4 ? "" : " ", ((const uint8_t *)arg->bytes)[i]);
        text_add(text, arg->size_bytes > SHOWN_BYTES ? " ..." : "");
        for (size_t word = 0; word < arg->size_bytes / 8; word++)
            if (block_find(word_at(arg, word))) {
                text_format(text, "\n    at byte %zu: ", 8 * word);
                describe_pointer(text, word_at(arg, word), block_find(word_at(arg, word)));
            }
    } else if (arg->size_bytes == 8 && block_find(word_at(arg, 0))) {
        describe_pointer(text, word_at(arg, 0), block_find(word_at(arg, 0)));
    } else {
        Scalar scalar = parameter->type == PTX_F32   ? SCALAR_F32
                        : parameter->type == PTX_F64 ? SCALAR_F64
                                                     : integers[arg->size_bytes];
        text_format(text, "%s (%s)", scalar_format(text->arena, scalar, arg->bytes), scalars[scalar].name);
    }
}

void trace_launch(const Launch *launch, const KernelArg *args, size_t count) {
    static int is_on = -1;
    if (is_on < 0) {
        const char *setting = getenv("LATHE_TRACE");
        is_on = setting && *setting && !equal(setting, "0");
    }
    if (!is_on)
        return;
    Arena arena = {0};
    Text text = {.arena = &arena};
    const uint32_t *grid = launch->shape.grid, *block = launch->shape.block;
    const PtxFunction *function = translated_kernel_ptx(launch->symbol->kernels[context_current()->ordinal]);
    text_format(&text, "[LAUNCH] %s grid=%u,%u,%u block=%u,%u,%u", launch->symbol->name, grid[0], grid[1], grid[2],
                block[0], block[1], block[2]);
    if (launch->shape.shared_bytes)
        text_format(&text, " shared=%zu", launch->shape.shared_bytes);
    for (size_t i = 0; i < count; i++) {
        text_format(&text, "\n  argument %zu: ", i);
        describe_argument(&text, function->parameters.items[i], &args[i]);
    }
    fprintf(stderr, "%s\n", text.data);
    arena_free(&arena);
}

/* A launch as Coriander's dump entries count it. */
typedef struct {
    Strings slots;              /* a pointer or NULL for each argument, and after a structure each pointer in it */
    LIST(const Block *) clmems; /* the allocations that they point into, each once */
} Buffers;

static size_t clmem_index(const Buffers *buffers, const Block *block) {
    size_t index = 0;
    while (index < buffers->clmems.count && buffers->clmems.items[index] != block)
        index++;
    return index;
}

static Buffers find_buffers(Arena *arena, const PtxFunction *function, const KernelArg *args, size_t count) {
    Buffers buffers = {0};
    for (size_t i = 0; i < count; i++) {
        size_t first = buffers.slots.count;
        if (function->parameters.items[i]->is_array)
            LIST_PUSH(arena, buffers.slots, NULL);
        for (size_t word = 0; word < args[i].size_bytes / 8; word++) {
            const Block *block = block_find(word_at(&args[i], word));
            if (block)
                LIST_PUSH(arena, buffers.slots, word_at(&args[i], word));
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

static bool entry_address(const json_t *entry, const Buffers *buffers, const char **address, Error *err) {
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
    for (size_t i = 0, length = 0; i < count; i++) {
        Number value = scalar_load(scalar, bytes + i * scalars[scalar].size_bytes);
        printf("%s", length ? "" : "    ");
        length += value.is_real ? printf("%g ", value.real) : printf("%s ", number_format(arena, value));
        if (length > DUMP_LINE_LENGTH || i + 1 == count)
            putchar('\n'), length = 0;
    }
}

static bool dump_entry(Arena *arena, const json_t *entry, size_t index, const Buffers *buffers, Error *err) {
    const char *type = json_get_string(entry, "type"), *address = NULL;
    Scalar scalar;
    uint64_t count = 0;
    if (!type || !scalar_from_name(type, &scalar) || !json_object_get(entry, "count"))
        return fail(err, STATUS_BAD_INPUT, "an entry needs a count and a type, such as float or int32");
    if (!entry_number(entry, "count", UINT32_MAX, &count, err) || !entry_address(entry, buffers, &address, err))
        return false;
    const Block *block = block_find(address);
    if (!block) {
        printf("  Dumping buffer %zu\n    [Null]\n", index);
        return true;
    }
    size_t size_bytes = count * scalars[scalar].size_bytes, offset_bytes = address - block->start;
    if (size_bytes > block->size_bytes - offset_bytes)
        return fail(err, STATUS_BAD_INPUT, "%" PRIu64 " values at offset %zu do not fit in a buffer of %zu bytes",
                    count, offset_bytes, block->size_bytes);
    char *bytes = arena_alloc(arena, size_bytes);
    if (cudaMemcpyAsync(bytes, address, size_bytes, cudaMemcpyDefault, INTERNAL_STREAM))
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

static void dump_entries(Arena *arena, const Document *config, const char *key, const Buffers *buffers) {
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

cudaError_t dump_after_launch(Context *context, const Launch *launch, const KernelArg *args, size_t count) {
    static Arena lasting;
    static Document config;
    static bool was_read;
    const char *path = was_read ? NULL : getenv("COCL_DUMP_CONFIG"), *key;
    Error err;
    was_read = true;
    if (path && *path && !document_read(&lasting, path, &config, &err)) {
        config.root = NULL;
        report(cudaSuccess, "COCL_DUMP_CONFIG: %s", err.message);
    }
    if (!config.root)
        return cudaSuccess;
    Arena arena = {0};
    const PtxFunction *function = translated_kernel_ptx(launch->symbol->kernels[context->ordinal]);
    Buffers buffers = find_buffers(&arena, function, args, count);
    json_t *entries;
    json_object_foreach (config.root, key, entries)
        if (key_names(&arena, key, launch->symbol->name))
            dump_entries(&arena, &config, key, &buffers);
    arena_free(&arena);
    return context->fault;
}
