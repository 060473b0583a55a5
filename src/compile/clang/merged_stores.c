#include "compile/clang/merged_stores.h"

#include <stdlib.h>
#include <string.h>

#include "ptx/ptx.h"

enum { WARP_LANES = 32, MAX_LOOK_BACK = 256 };

static bool is_plain_shared(const PtxInstruction *instruction, const char *name) {
    const PtxOperand *address = ptx_address(instruction);
    if (!ptx_is(instruction, name) || instruction->opcode->space != PTX_SHARED || ptx_has(instruction, "volatile"))
        return false;
    return address && address->items[0].kind == PTX_REGISTER;
}

static bool ends_run(const PtxInstruction *instruction) {
    return ptx_is(instruction, "label") || ptx_is(instruction, "st") || ptx_is_barrier(instruction);
}

/* What is left of such code is one store, after loads of its own element and of several elements nearby. */
static void note_store(Arena *arena, const PtxFunction *function, const PtxInstruction *store, Map *lines) {
    const PtxOperand *place = ptx_address(store);
    int64_t reach_bytes = WARP_LANES * ptx_types[store->opcode->types[0]].bits / 8;
    LIST(int) neighbours = {0}; /* the lines of their loads */
    bool loads_own = false;

    size_t look_back = MIN(store - function->instructions.items, MAX_LOOK_BACK);
    for (size_t back = 1; back <= look_back && !ends_run(store - back); back++) {
        const PtxInstruction *load = store - back;
        if (!is_plain_shared(load, "ld") || ptx_address(load)->items[0].index != place->items[0].index)
            continue;

        int64_t distance_bytes = (int64_t)(ptx_address(load)->value - place->value);
        loads_own |= distance_bytes == 0;
        if (distance_bytes && llabs(distance_bytes) <= reach_bytes)
            LIST_PUSH(arena, neighbours, load->source.line);
    }

    if (loads_own && neighbours.count > 1)
        LIST_EACH (line, neighbours)
            map_put(arena, lines, arena_format(arena, "%d", *line), lines);
}

Map find_merged_stores(Arena *arena, const char *ptx) {
    Map lines = {0};
    Arena scratch = {0};
    Error ignored;
    const PtxModule *module = strstr(ptx, "st.shared") ? ptx_parse(&scratch, ptx, NULL, &ignored) : NULL;

    for (size_t i = 0; module && i < module->functions.count; i++) {
        const PtxFunction *function = module->functions.items[i];
        LIST_EACH (instruction, function->instructions)
            if (is_plain_shared(instruction, "st"))
                note_store(arena, function, instruction, &lines);
    }
    arena_free(&scratch);
    return lines;
}

/* The set of names such as "!42" whose definitions, "!42 = !DILocation(line: 7, ...", have one of the lines. */
static Map locations_on_lines(Arena *arena, Strings ir, const Map *lines) {
    static const char definition[] = " = !DILocation(line: ";
    Map locations = {0};

    LIST_EACH (text, ir) {
        const char *equals = **text == '!' ? strstr(*text, definition) : NULL;
        if (equals && map_get(lines, arena_format(arena, "%ld", strtol(equals + strlen(definition), NULL, 10))))
            map_put(arena, &locations, arena_copy(arena, *text, equals - *text), arena);
    }
    return locations;
}

const char *keep_stores_on_lines(Arena *arena, const char *ir, const Map *lines) {
    static const char marker[] = ", !dbg ";
    Strings texts = split(arena, ir, '\n');
    Map locations = locations_on_lines(arena, texts, lines);

    LIST_EACH (text, texts) {
        const char *found = starts_with(*text, "  store ") ? strstr(*text, marker) : NULL;
        const char *name = found ? found + strlen(marker) : "";
        if (found && map_get(&locations, arena_copy(arena, name, strcspn(name, ","))))
            *text = arena_format(arena, "%s\n  call void asm sideeffect \"\", \"~{memory}\"()", *text);
    }
    return strings_join(arena, texts, "\n");
}
