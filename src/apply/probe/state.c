#include "apply/probe/state.h"

#include <string.h>

#include "apply/probe/changes.h"
#include "compile/signature/signature.h"

enum { LARGEST_CODE_BYTES = 1 << 30 };

static bool is_declared(const Replacement *replacement, const char *name) {
    LIST_EACH (module, replacement->modules)
        LIST_EACH (variable, module->variables)
            if (equal(variable->name, name))
                return true;
    return false;
}

static bool is_listed(Variables variables, const char *name) {
    LIST_EACH (variable, variables)
        if (equal(variable->name, name))
            return true;
    return false;
}

/* A case leaves out a library's variables while they have their initial values. */
static CapturedBuffer captured_variable(const CapturedCase *original, const VariableInfo *variable) {
    LIST_EACH (buffer, original->buffers)
        if (buffer->is_variable && equal(buffer->name, variable->name))
            return *buffer;
    return (CapturedBuffer){variable->name, .size_bytes = variable->type->size_bytes, .is_variable = true};
}

static bool refuse_variable(const char *name, Error *err) {
    return fail(err, STATUS_CHECK_FAILED,
                "the original's result depends on the variable '%s', which the application may change; declare it in "
                "the replacement, and read it there",
                name);
}

static bool read_outline(Arena *arena, const char *path, Program *outline, Error *err) {
    Bytes code;
    *outline = (Program){.module.path = path};
    if (!file_read(arena, path, LARGEST_CODE_BYTES, &code, err))
        return false;

    bool ok = has_extension(path, ".ptx") ? signature_read_ptx(arena, code.data, outline, err)
                                          : signature_read_cubin(arena, code, outline, err);
    if (ok)
        signature_add_types(arena, outline, NULL);
    return ok;
}

bool state_find_variables(Prober *prober, const CodeReads *const *reads, OriginalVariables *variables, Error *err) {
    const Replacement *replacement = prober->replacement;
    Program outline = {0};
    *variables = (OriginalVariables){0};

    for (size_t launch = 0; replacement->original.kind->has_variables && launch < replacement->pattern_count;
         launch++) {
        const char *path = replacement->pattern[launch].source;
        if (!equal(path, outline.module.path) && !read_outline(prober->arena, path, &outline, err))
            return false;

        LIST_EACH (info, outline.variables) {
            if (variable_is_compilers_own(info->name, info->type->size_bytes))
                continue;
            if (reads[launch] && !strings_contain(reads[launch]->variables, info->symbol))
                continue;

            CapturedBuffer variable = captured_variable(&replacement->original, info);
            bool is_own = is_declared(replacement, info->name);
            if (!is_own && reads[launch])
                return refuse_variable(info->name, err);

            /* The value of one that the case leaves out is not at hand, so no mild change can be made of it. */
            Variables *list = is_own ? &variables->declared : &variables->left_out;
            if (!is_listed(*list, info->name) && (variable.before || !is_own))
                LIST_PUSH(prober->arena, *list, variable);
        }
    }
    return true;
}

static bool compare_changed(Prober *prober, Variables variables, Change change, const Variation *data,
                            Agreement *agreement, Error *err) {
    Arena arena = {0};
    Variation variation = variation_copy(&arena, data);
    bool ok = true, has_changed = false;
    for (size_t i = 0; ok && i < variables.count; i++) {
        const CapturedBuffer *variable = &variables.items[i];
        char *bytes = captured_contents(&arena, prober, variable, err);
        ok = bytes != NULL;
        if (ok && (change_words(bytes, variable->size_bytes, change) || !variable->before)) {
            ok = variation_set_contents(&arena, prober, &variation, variable, bytes, err);
            has_changed = true;
        }
    }

    *agreement = ok && has_changed ? variation_compare(prober, &variation) : AGREES;
    arena_free(&arena);
    return ok;
}

/* Narrows a group that does not agree down to one variable, or else to the first of some that matter only together. */
static const char *find_culprit(Prober *prober, Variables group, Change change, const Variation *data) {
    while (group.count > 1) {
        Variables half = {group.items, group.count / 2};
        Agreement agreement;
        if (!compare_changed(prober, half, change, data, &agreement, &(Error){0}))
            break;
        group = agreement == AGREES ? (Variables){group.items + half.count, group.count - half.count} : half;
    }
    return group.items->name;
}

static bool leaves_alone(Prober *prober, Variables variables, const Variation *data) {
    Arena arena = {0};
    Variation expecting = variation_copy(&arena, data);
    LIST_EACH (variable, variables) {
        const char *path = captured_file(&arena, &prober->replacement->original, variable->before);
        const char *value = path ? arena_format(&arena, "file:%s", path_absolute(&arena, path)) : variable->before;
        if (value)
            case_set_entry(&expecting.original, "expect", variable->name, value);
    }

    bool is_as_expected = !case_get(&expecting.original, "expect") || variation_meets_expectations(prober, &expecting);
    arena_free(&arena);
    return is_as_expected;
}

/* As a kernel does that raises a flag in a rare branch. */
static const char *find_written(Prober *prober, Variables variables, const Variation *data) {
    if (leaves_alone(prober, variables, data))
        return NULL;

    LIST_EACH (variable, variables)
        if (!leaves_alone(prober, (Variables){variable, 1}, data))
            return variable->name;
    return NULL;
}

static bool probe_left_out(Prober *prober, Variables variables, const Variation *data, Error *err) {
    Change end = data->data ? MILD_CHANGE_COUNT : CHANGE_COUNT;
    for (Change change = 0; change < end; change++) {
        Agreement agreement;
        if (!compare_changed(prober, variables, change, data, &agreement, err))
            return false;
        if (agreement != AGREES)
            return refuse_variable(find_culprit(prober, variables, change, data), err);
    }

    const char *written = find_written(prober, variables, data);
    if (written)
        return fail(err, STATUS_CHECK_FAILED,
                    "the original writes the variable '%s' when it is given %s; declare it in the replacement, and "
                    "write it there",
                    written, data->data ? data->data : "the captured data");
    return true;
}

static bool probe_declared(Prober *prober, Variables variables, const Variation *data, Error *err) {
    Change end = data->data ? CHANGE_FLOATS + 1 : MILD_CHANGE_COUNT;
    for (Change change = 0; change < end; change++) {
        Agreement agreement;
        if (!compare_changed(prober, variables, change, data, &agreement, err))
            return false;

        /* One variable that the original cannot do with must not hide the others. */
        for (size_t i = 0; agreement != AGREES && i < variables.count; i++) {
            Agreement own = agreement;
            Variables one = {variables.items + i, 1};
            if (variables.count > 1 && !compare_changed(prober, one, change, data, &own, err))
                return false;
            if (own == DIFFERS)
                return fail(err, STATUS_CHECK_FAILED,
                            "it differs from the original when the variable '%s' has another value, which the "
                            "application may give it: %s",
                            one.items->name, prober->difference);
        }
    }
    return true;
}

bool state_probe_variables(Prober *prober, const OriginalVariables *variables, const Variation *data, Error *err) {
    if (!probe_left_out(prober, variables->left_out, data, err))
        return false;
    return prober->is_quick || probe_declared(prober, variables->declared, data, err);
}

static bool is_buffer_taken(const Replacement *replacement, size_t buffer) {
    LIST_EACH (pointer, replacement->pointers)
        if (pointer->buffer == buffer && pointer->is_taken)
            return true;
    return false;
}

static bool is_place_taken(const Replacement *replacement, const PatternPointer *pointer) {
    LIST_EACH (other, replacement->pointers)
        if (other->is_taken && other->buffer == pointer->buffer && other->offset_bytes == pointer->offset_bytes)
            return true;
    return false;
}

static bool probe_pointer(Prober *prober, const PatternPointer *pointer, Change change, const Variation *data,
                          Error *err) {
    const CapturedBuffer *buffer = &prober->replacement->original.buffers.items[pointer->buffer];
    Arena arena = {0};
    Variation variation = variation_copy(&arena, data);
    char *contents = captured_contents(&arena, prober, buffer, err);

    Agreement agreement = AGREES;
    bool ok = contents != NULL;
    if (ok && change_words(contents + pointer->offset_bytes, pointer->extent_bytes, change)) {
        ok = variation_set_contents(&arena, prober, &variation, buffer, contents, err);
        agreement = ok ? variation_compare(prober, &variation) : AGREES;
    }
    arena_free(&arena);

    /* In a pool, the change may have reached indices that both kernels use. */
    if (agreement == AGREES || (agreement != DIFFERS && is_buffer_taken(prober->replacement, pointer->buffer)))
        return ok;
    return fail(err, STATUS_CHECK_FAILED,
                "the original's result depends on what argument %zu points at, the buffer '%s', which the application "
                "may change; take it in the replacement, and read it there",
                pointer->argument, buffer->name);
}

bool state_probe_memory(Prober *prober, const bool *is_in_use, const Variation *data, Error *err) {
    const Replacement *replacement = prober->replacement;
    for (size_t i = 0; i < replacement->pointers.count; i++) {
        const PatternPointer *pointer = &replacement->pointers.items[i];
        if (!is_in_use[i] || pointer->first_equal != NO_INDEX || is_place_taken(replacement, pointer))
            continue;

        for (Change change = 0; change < MILD_CHANGE_COUNT; change++)
            if (!probe_pointer(prober, pointer, change, data, err))
                return false;
    }
    return true;
}

bool state_refuse_unknown(const OriginalVariables *variables, Error *err) {
    if (!variables->left_out.count)
        return true;
    return fail(err, STATUS_CHECK_FAILED,
                "the original does not repeat its own result, so nothing shows whether it depends on the variable "
                "'%s'; declare that in the replacement",
                variables->left_out.items->name);
}
