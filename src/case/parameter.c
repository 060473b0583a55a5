#include "case/parameter.h"

#include <inttypes.h>
#include <string.h>

#include "base/expr.h"

static const char *const block_names[] = {"block.x", "block.y", "block.z"};

/* The axis that a name sets, or -1. */
static int block_axis(const char *name) {
    for (int axis = 0; axis < 3; axis++)
        if (equal(name, block_names[axis]))
            return axis;
    return equal(name, "block") ? 0 : -1;
}

bool binding_check_name(const char *name, Error *err) {
    bool is_member = *name && !strpbrk(name, "/ =") && strpbrk(name, ".["); /* of a struct argument */
    bool is_option = name[0] == '-' && name[1];
    if (is_identifier(name) || is_member || is_option)
        return true;
    return fail(err, STATUS_BAD_INPUT, "a parameter's name is an identifier, block.x, or a compiler option");
}

static const char *replace_word(Arena *arena, const char *text, const char *name, const char *value) {
    Text result = {.arena = arena};
    for (const char *at; (at = find_word(text, name)); text = at + strlen(name)) {
        text_add_bytes(&result, text, (size_t)(at - text));
        text_add(&result, value);
    }
    text_add(&result, text);
    return text_string(&result);
}

/* The case itself as number 0, and then its launches; NULL after the last. */
static json_t *launch_at(const Case *subject, size_t index) {
    return index ? json_array_get(case_get(subject, "launches"), index - 1) : subject->settings;
}

static const char *template_arguments(const json_t *launch) {
    const char *kernel = json_get_string(launch, "kernel");
    return kernel ? strchr(kernel, '<') : NULL;
}

Binding binding_of(const Case *subject, const char *name) {
    if (block_axis(name) >= 0)
        return BINDS_BLOCK;
    if (name[0] == '-' || equal(name, "options"))
        return BINDS_OPTION;
    if (json_object_get(case_get(subject, "args"), name) || !is_identifier(name))
        return BINDS_ARGUMENT;
    if (json_object_get(case_get(subject, "let"), name))
        return BINDS_LET;

    const json_t *launch;
    for (size_t i = 0; (launch = launch_at(subject, i)); i++)
        if (find_word(template_arguments(launch), name) && !json_object_get(case_get(subject, "defines"), name))
            return BINDS_TEMPLATE;
    return BINDS_MACRO;
}

/* A captured grid is a bare number that was right for the captured block, so it is the threads that must stay. */
static void count_grid_in_threads(Arena *arena, Case *into) {
    Strings grid = case_axes(arena, into, "grid"), block = case_axes(arena, into, "block"), overall = {0};
    if (!grid.count)
        return;

    for (size_t axis = 0; axis < MAX(grid.count, block.count); axis++) {
        uint64_t blocks = 1, threads = 1;
        Error ignored; /* an expression is the user's own, and stays */
        if (axis < grid.count && !expr_count(grid.items[axis], NULL, &blocks, &ignored))
            return;
        if (axis < block.count && !expr_count(block.items[axis], NULL, &threads, &ignored))
            return;
        LIST_PUSH(arena, overall, arena_format(arena, "%" PRIu64, blocks * threads));
    }

    case_set(into, "grid", NULL);
    json_object_set_new(into->settings, "overall", json_strings(overall));
}

static void set_block(Arena *arena, Case *into, const char *name, const char *value) {
    if (case_get(into, "capture") && case_get(into, "grid"))
        count_grid_in_threads(arena, into);
    if (equal(name, "block"))
        case_set(into, "block", value);

    Strings extents = case_axes(arena, into, "block");
    size_t axis = (size_t)block_axis(name);
    while (extents.count <= axis)
        LIST_PUSH(arena, extents, "1");
    if (!equal(name, "block"))
        extents.items[axis] = value;
    json_object_set_new(into->settings, "block", json_strings(extents));
}

static void add_options(Arena *arena, Case *into, const char *name, const char *value) {
    if (equal(name, "options")) {
        Strings words = split(arena, value, ' ');
        LIST_EACH (word, words)
            if (**word)
                case_append(into, "options", *word);
    } else if (!equal(value, "false")) {
        const char *joint = strlen(name) == 2 ? "" : "=";
        case_append(into, "options", equal(value, "true") ? name : arena_format(arena, "%s%s%s", name, joint, value));
    }
}

/* Template arguments and compiler options are not expressions, so there the value replaces the name. */
static void replace_in_texts(Arena *arena, Case *into, const char *name, const char *value) {
    json_t *launch;
    for (size_t i = 0; (launch = launch_at(into, i)); i++) {
        const char *kernel = json_get_string(launch, "kernel"), *arguments = template_arguments(launch);
        if (find_word(arguments, name))
            json_object_set_new(launch, "kernel",
                                json_text(arena_format(arena, "%.*s%s", (int)(arguments - kernel), kernel,
                                                       replace_word(arena, arguments, name, value))));
    }

    Strings options = case_list(arena, into, "options");
    LIST_EACH (option, options) {
        const char *setting = strchr(*option, '=');
        if (find_word(setting, name))
            *option = arena_format(arena, "%.*s%s", (int)(setting - *option), *option,
                                   replace_word(arena, setting, name, value));
    }
    if (options.count)
        json_object_set_new(into->settings, "options", json_strings(options));
}

/* Looks at values, not at keys. */
static bool tree_mentions(json_t *tree, const char *name, Strings skipped_keys) {
    const char *key;
    size_t index;
    json_t *child;
    json_object_foreach (tree, key, child)
        if (!strings_contain(skipped_keys, key) &&
            tree_mentions(child, name, equal(key, "launches") ? skipped_keys : (Strings){0}))
            return true;
    json_array_foreach (tree, index, child)
        if (tree_mentions(child, name, skipped_keys))
            return true;
    return find_word(json_string_value(tree), name);
}

bool case_mentions(const Case *subject, const char *name, Strings skipped_keys) {
    return tree_mentions(subject->settings, name, skipped_keys);
}

static const char *shape_keys[] = {"block", "grid", "overall", "shared", "offset", "cluster", "require"};

Strings case_shape_keys(void) {
    return (Strings){shape_keys, COUNT(shape_keys)};
}

/* A template argument is not a macro, which would spoil `template <int NAME>`. It is a `let` only where it has to be,
 * since a reference is run again for each new value of one. */
static void give_to_expressions(Arena *arena, Case *into, const char *name, const char *value) {
    const char *operand = value[strspn(value, "0123456789")] ? arena_format(arena, "(%s)", value) : value;
    json_t *launch;
    for (size_t i = 0; (launch = launch_at(into, i)); i++)
        for (size_t key = 0; key < COUNT(shape_keys); key++) {
            json_t *shape = json_object_get(launch, shape_keys[key]);
            for (size_t axis = 0; axis < MAX(json_array_size(shape), json_is_string(shape)); axis++) {
                json_t *item = json_is_array(shape) ? json_array_get(shape, axis) : shape;
                json_string_set(item, replace_word(arena, json_string_value(item), name, operand));
            }
        }

    if (case_mentions(into, name, (Strings){0}))
        case_set_entry(into, "let", name, value);
}

void case_set_parameter(Arena *arena, Case *into, const char *name, const char *value) {
    static const char *const homes[] = {[BINDS_ARGUMENT] = "args", [BINDS_LET] = "let", [BINDS_MACRO] = "defines"};
    Binding binding = binding_of(into, name);
    Number number;
    Error ignored; /* a type, which no expression can use */

    if (binding == BINDS_BLOCK) {
        set_block(arena, into, name, value);
    } else if (binding == BINDS_OPTION) {
        add_options(arena, into, name, value);
    } else {
        replace_in_texts(arena, into, name, value);
        if (binding != BINDS_TEMPLATE)
            case_set_entry(into, homes[binding], name, value);
        else if (expr_value(value, NULL, &number, &ignored))
            give_to_expressions(arena, into, name, value);
    }
}
