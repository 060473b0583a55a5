#include "compile/clang/launch_blocks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"

typedef struct {
    uint32_t x, y, z;
} Block;

/* The last word of an argument such as "i64 4294967552", or 0 if it is not a number. */
static uint64_t constant_argument(const char *argument) {
    const char *value = strrchr(argument, ' ');
    return value ? strtoull(value + 1, NULL, 10) : 0;
}

/* A dim3 is passed as x and y in one word, and z in another. The grid comes first. */
static Block read_block(Arena *arena, const char *call) {
    Strings arguments = split(arena, call, ',');
    if (arguments.count < 4)
        return (Block){0};

    uint64_t x_and_y = constant_argument(arguments.items[2]);
    return (Block){(uint32_t)x_and_y, x_and_y >> 32, constant_argument(arguments.items[3])};
}

/* The name of the kernel's stub that a line of a function mentions, or NULL. */
static const char *find_stub(Arena *arena, const char *line) {
    const char *name = starts_with(line, "  ") ? strstr(line, "__device_stub__") : NULL;
    if (!name)
        return NULL;

    while (name > line && name[-1] != '@')
        name--;
    name = arena_copy(arena, name, strcspn(name, " ,()"));
    return is_identifier(name) ? name : NULL;
}

/* The stub follows its launch's configuration. Where the optimiser has put another first, a build is wasted. */
const char *record_launch_blocks(Arena *arena, const char *ir) {
    Text records = {.arena = arena};
    Map recorded = {0};
    Block block = {0};

    Strings lines = split(arena, ir, '\n');
    LIST_EACH (line, lines) {
        const char *call = strstr(*line, "@__cudaPushCallConfiguration(");
        if (call)
            block = read_block(arena, call);
        else if (**line == '}')
            block = (Block){0};

        const char *stub = block.x && block.y && block.z ? find_stub(arena, *line) : NULL;
        if (!stub)
            continue;

        if (!map_get(&recorded, stub))
            text_format(&records, ".quad %s; .long %" PRIu32 ", %" PRIu32 ", %" PRIu32 ", 0; ", stub, block.x, block.y,
                        block.z);
        map_put(arena, &recorded, stub, &records);
        block = (Block){0};
    }

    if (!records.length)
        return ir;
    return arena_format(arena, "%s\nmodule asm \".pushsection lathe_blocks, \\22aw\\22; .balign 8; %s.popsection\"\n",
                        ir, records.data);
}
