#include "core/trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/blocks.h"

enum { SHOWN_BYTES = 32 };

const char *argument_word(const KernelArg *arg, size_t index) {
    const char *word;
    memcpy(&word, (const char *)arg->bytes + index * sizeof word, sizeof word);
    return word;
}

static void describe_pointer(Text *text, const char *pointer) {
    static const char *const kinds[] = {"device", "managed", "pinned", "registered", "managed"};
    const MemoryBlock *block = block_find(pointer);
    text_format(text, "%p (%s memory of %zu bytes, at offset %td)", (const void *)pointer, kinds[block->kind],
                block->size_bytes, pointer - block->start);
}

static void describe_structure(Text *text, const KernelArg *arg) {
    text_format(text, "%zu bytes:", arg->size_bytes);
    for (size_t i = 0; i < MIN(arg->size_bytes, SHOWN_BYTES); i++)
        text_format(text, "%s%02x", i % 4 ? "" : " ", ((const uint8_t *)arg->bytes)[i]);
    if (arg->size_bytes > SHOWN_BYTES)
        text_add(text, " ...");

    for (size_t word = 0; word < arg->size_bytes / 8; word++) {
        if (!block_find(argument_word(arg, word)))
            continue;
        text_format(text, "\n    at byte %zu: ", 8 * word);
        describe_pointer(text, argument_word(arg, word));
    }
}

static Scalar scalar_of(const PtxVariable *parameter) {
    static const Scalar integers[] = {[1] = SCALAR_I8, [2] = SCALAR_I16, [4] = SCALAR_I32, [8] = SCALAR_I64};
    if (parameter->type == PTX_F32)
        return SCALAR_F32;
    return parameter->type == PTX_F64 ? SCALAR_F64 : integers[parameter->size_bytes];
}

static void describe_argument(Text *text, const PtxVariable *parameter, const KernelArg *arg) {
    if (parameter->is_array || arg->size_bytes > 8) {
        describe_structure(text, arg);
    } else if (arg->size_bytes == 8 && block_find(argument_word(arg, 0))) {
        describe_pointer(text, argument_word(arg, 0));
    } else {
        Scalar scalar = scalar_of(parameter);
        text_format(text, "%s (%s)", scalar_format(text->arena, scalar, arg->bytes), scalars[scalar].name);
    }
}

static bool is_tracing(void) {
    static int is_on = -1;
    if (is_on < 0) {
        const char *setting = getenv("LATHE_TRACE");
        is_on = setting && *setting && !equal(setting, "0");
    }
    return is_on;
}

void trace_launch(const Kernel *kernel, const LaunchShape *shape, const KernelArg *args, size_t count) {
    if (!is_tracing())
        return;

    Arena arena = {0};
    Text text = {.arena = &arena};
    const PtxFunction *function = translated_kernel_ptx(kernel);
    const uint32_t *grid = shape->grid, *block = shape->block;
    text_format(&text, "[LAUNCH] %s grid=%u,%u,%u block=%u,%u,%u", function->name, grid[0], grid[1], grid[2], block[0],
                block[1], block[2]);
    if (shape->shared_bytes)
        text_format(&text, " shared=%zu", shape->shared_bytes);

    for (size_t i = 0; i < count; i++) {
        text_format(&text, "\n  argument %zu: ", i);
        describe_argument(&text, function->parameters.items[i], &args[i]);
    }

    fprintf(stderr, "%s\n", text.data);
    arena_free(&arena);
}
