#include "apply/probe/members.h"

#include <string.h>

#include "apply/probe/changes.h"

/* A probe that shows a dependence often makes the original fault, which costs a new worker. So a group that fails is
 * cut into short runs and those into single parts, rather than in halves over and over. */
enum { PARTS_PER_RUN = 16 };

static const CapturedArgument *captured_argument(const Prober *prober, const StructArgument *argument) {
    return &prober->replacement->pattern[argument->launch].arguments.items[argument->index];
}

static bool has_pointer_at(const CapturedArgument *captured, size_t at_bytes) {
    LIST_EACH (pointer, captured->pointers)
        if (pointer->at_bytes == at_bytes)
            return true;
    return false;
}

/* Sets `is_passed_on`, and returns the bytes that the new steps may read: all, unless their PTX says. */
static const bool *find_new_reads(Prober *prober, StructArgument *argument) {
    const Replacement *replacement = prober->replacement;
    size_t size_bytes = captured_argument(prober, argument)->size_bytes;
    bool *is_read = NEW_ARRAY(prober->arena, bool, size_bytes);

    LIST_EACH (step, replacement->steps)
        for (size_t i = 0; i < step->arguments.count; i++) {
            const NewArgument *own = &step->arguments.items[i];
            if (own->from_launch != (int)argument->launch || own->from_argument != (int)argument->index)
                continue;

            argument->is_passed_on = true;
            Bytes code = replacement->modules.items[step->module].source.code;
            const CodeReads *reads = code_reads(prober->arena, code, step->symbol);
            const bool *mask = reads && i < reads->parameters.count ? reads->parameters.items[i] : NULL;
            for (size_t at = 0; at < size_bytes; at++)
                is_read[at] |= !mask || mask[at];
        }
    return is_read;
}

/* A word that may be a flag with padding after it is two parts. */
static void list_parts(Prober *prober, StructArgument *argument, const bool *is_open) {
    const CapturedArgument *captured = captured_argument(prober, argument);
    for (size_t at = 0; at < captured->size_bytes;) {
        size_t size_bytes = MIN(sizeof(uint32_t) - at % sizeof(uint32_t), captured->size_bytes - at);
        bool is_pointer = has_pointer_at(captured, at);
        if (is_pointer)
            size_bytes = sizeof(uint64_t);
        else if (at % sizeof(uint32_t) == 0 && (uint8_t)captured->bytes[at] <= 1)
            size_bytes = 1;

        /* The pointers of a struct that is passed on are all taken. */
        if (memchr(is_open + at, true, size_bytes) && !(is_pointer && argument->is_passed_on))
            LIST_PUSH(prober->arena, argument->open, (MemberPart){at, size_bytes});
        at += size_bytes;
    }
}

static StructArgument describe_struct(Prober *prober, size_t launch, size_t index, const bool *original_reads) {
    StructArgument argument = {launch, index};
    size_t size_bytes = captured_argument(prober, &argument)->size_bytes;
    const bool *new_reads = find_new_reads(prober, &argument);
    argument.is_guarded = NEW_ARRAY(prober->arena, bool, size_bytes);

    bool *is_open = NEW_ARRAY(prober->arena, bool, size_bytes);
    for (size_t at = 0; at < size_bytes; at++) {
        argument.is_guarded[at] = original_reads && original_reads[at] && !new_reads[at];
        is_open[at] = !original_reads || (original_reads[at] && new_reads[at]);
    }
    list_parts(prober, &argument, is_open);
    return argument;
}

StructArguments members_find(Prober *prober, const CodeReads *const *reads) {
    const Replacement *replacement = prober->replacement;
    StructArguments structs = {0};
    for (size_t launch = 0; launch < replacement->pattern_count; launch++)
        for (size_t i = 0; i < replacement->pattern[launch].arguments.count; i++) {
            if (!captured_argument_is_struct(&replacement->pattern[launch].arguments.items[i]))
                continue;

            bool is_known = reads[launch] && i < reads[launch]->parameters.count;
            const bool *original_reads = is_known ? reads[launch]->parameters.items[i] : NULL;
            LIST_PUSH(prober->arena, structs, describe_struct(prober, launch, i, original_reads));
        }
    return structs;
}

typedef struct {
    Prober *prober;
    StructArgument *argument;
    const Variation *data;
    Change change;
} Search;

/* A pointer only ever moves a little, so that one which is in use shows by a difference and not by a fault. */
static void change_part(const Search *search, const MemberPart *part, const char *all_changed, char *bytes) {
    if (part->size_bytes < sizeof(uint64_t)) {
        memcpy(bytes + part->at_bytes, all_changed + part->at_bytes, part->size_bytes);
    } else if (search->change == CHANGE_LOW_BYTES || search->data->data) {
        change_words(bytes + part->at_bytes, sizeof(uint32_t), CHANGE_LOW_BYTES);
    }
}

static bool agrees_with_changed(const Search *search, size_t first, size_t end) {
    const StructArgument *argument = search->argument;
    const CapturedArgument *captured = captured_argument(search->prober, argument);
    if (prober_is_out_of_time(search->prober))
        return false;

    Arena arena = {0};
    char *bytes = arena_copy(&arena, captured->bytes, captured->size_bytes);
    char *all_changed = arena_copy(&arena, captured->bytes, captured->size_bytes);
    change_words(all_changed, captured->size_bytes, search->change);
    for (size_t i = first; i < end; i++)
        change_part(search, &argument->open.items[i], all_changed, bytes);

    bool agrees = memcmp(bytes, captured->bytes, captured->size_bytes) == 0;
    if (!agrees) {
        Variation variation = variation_copy(&arena, search->data);
        variation_set_argument(&arena, search->prober, &variation, argument->launch, argument->index, bytes);
        agrees = variation_agrees(search->prober, &variation);
    }
    arena_free(&arena);
    return agrees;
}

static void guard_parts(StructArgument *argument, size_t first, size_t end) {
    for (size_t i = first; i < end; i++)
        memset(argument->is_guarded + argument->open.items[i].at_bytes, true, argument->open.items[i].size_bytes);
}

/* Returns whether it has guarded any. Parts that matter only together are all guarded. */
static bool guard_what_matters(const Search *search, size_t first, size_t end) {
    if (first == end || agrees_with_changed(search, first, end))
        return false;

    size_t count = end - first, step = count > PARTS_PER_RUN ? PARTS_PER_RUN : 1;
    bool has_found = false;
    for (size_t start = first; count > 1 && start < end; start += step)
        has_found |= guard_what_matters(search, start, MIN(start + step, end));

    if (!has_found)
        guard_parts(search->argument, first, end);
    return true;
}

static void close_guarded_parts(StructArgument *argument) {
    size_t kept_count = 0;
    LIST_EACH (part, argument->open)
        if (memchr(argument->is_guarded + part->at_bytes, false, part->size_bytes))
            argument->open.items[kept_count++] = *part;
    argument->open.count = kept_count;
}

static void probe_with(Prober *prober, StructArgument *argument, const Variation *data, Change change) {
    Search search = {prober, argument, data, change};
    while (guard_what_matters(&search, 0, argument->open.count))
        close_guarded_parts(argument);
}

void members_probe(Prober *prober, StructArguments structs, const Variation *data) {
    static const Change on_captured_data[] = {CHANGE_LOW_BYTES, CHANGE_INTEGERS, CHANGE_FLOATS,
                                              CHANGE_TO_ZEROS,  CHANGE_TO_HUGE,  CHANGE_TO_NEGATIVE};
    LIST_EACH (argument, structs) {
        /* A member that the replacement follows would give infinities, which show nothing. */
        if (data->data || argument->is_passed_on) {
            probe_with(prober, argument, data, CHANGE_INTEGERS);
            probe_with(prober, argument, data, CHANGE_FLOATS);
            continue;
        }

        for (size_t i = 0; i < COUNT(on_captured_data); i++)
            probe_with(prober, argument, data, on_captured_data[i]);
    }
}

void members_guard_all(StructArguments structs) {
    LIST_EACH (argument, structs) {
        guard_parts(argument, 0, argument->open.count);
        argument->open.count = 0;
    }
}

json_t *members_describe(const Prober *prober, StructArguments structs) {
    json_t *all = json_array();
    LIST_EACH (argument, structs) {
        size_t size_bytes = captured_argument(prober, argument)->size_bytes;
        json_array_append_new(all, json_pack("{sI sI ss}", "launch", (json_int_t)argument->launch, "argument",
                                             (json_int_t)argument->index, "guarded",
                                             format_hex(prober->arena, argument->is_guarded, size_bytes)));
    }
    return all;
}

void members_adopt(StructArguments structs, const json_t *described) {
    for (size_t i = 0; i < structs.count; i++) {
        const char *digits = json_get_string(json_array_get(described, i), "guarded");
        parse_hex(digits, structs.items[i].is_guarded, strlen(digits) / 2);
        structs.items[i].open.count = 0;
    }
}
