/* Builds the tree that a case file would hold, and lets the case reader check it. Where the schema and Kernel Tuner's
 * files disagree, both are read: `ProblemSize` with `GridDivX` wins over `GlobalSize`, as it does there. */
#include "tune/formats/t1.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "tune/space/python_expr.h"
#include "tune/space/space.h"

typedef struct {
    Arena *arena;
    const json_t *kernel; /* the file's KernelSpecification */
    json_t *tree, *tune;
    json_t *lists; /* ProblemSize, and each parameter's values */
    Error *err;
} T1Reader;

static const char *const axes[] = {"X", "Y", "Z"};

static void set_text(json_t *object, const char *key, const char *text) {
    json_object_set_new(object, key, json_text(text));
}

static const char *needed(const T1Reader *reader, const json_t *object, const char *key) {
    const char *text = json_get_string(object, key);
    if (!text)
        fail(reader->err, STATUS_BAD_INPUT, "'%s' is missing, or is not a string", key);
    return text;
}

/* A number or a Python expression, as C. */
static const char *formula(const T1Reader *reader, const json_t *value, const char *otherwise) {
    if (!value || json_is_null(value))
        return otherwise;
    return python_to_c(reader->arena, configuration_value(reader->arena, value), reader->lists, NULL, reader->err);
}

static bool read_parameter(const T1Reader *reader, const json_t *parameter) {
    const char *name = needed(reader, parameter, "Name");
    if (!name)
        return false;
    Strings values = {0};
    if (!python_list(reader->arena, configuration_value(reader->arena, json_object_get(parameter, "Values")), &values,
                     reader->err))
        return error_context(reader->err, "the values of '%s'", name);

    /* The default goes first. A value that is listed twice counts once. */
    const json_t *usual = json_object_get(parameter, "Default");
    if (json_is_array(usual))
        usual = json_array_get(usual, 0);
    const char *first = configuration_value(reader->arena, usual);
    json_t *list = json_strings(values);
    if (usual && strings_contain(values, first))
        json_array_insert_new(list, 0, json_text(first));

    json_object_set_new(json_ensure_object(reader->tune, "params"), name, list);
    json_object_set(reader->lists, name, list);
    return true;
}

static bool read_space(const T1Reader *reader, const json_t *space) {
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(space, "TuningParameters"), index, item)
        if (!read_parameter(reader, item))
            return false;

    json_array_foreach (json_object_get(space, "Conditions"), index, item) {
        const char *python = needed(reader, item, "Expression");
        const char *condition = python ? python_to_c(reader->arena, python, reader->lists, NULL, reader->err) : NULL;
        if (!condition)
            return error_context(reader->err, "condition %zu", index + 1);
        json_array_append_new(json_ensure_array(reader->tune, "restrict"), json_text(condition));
    }
    return true;
}

/* NULL on failure. */
static const char *blocks_along(const T1Reader *reader, size_t axis, const char *block) {
    const json_t *divisors = json_object_get(reader->kernel, arena_format(reader->arena, "GridDiv%s", axes[axis]));
    const char *extent = json_string_value(json_array_get(json_object_get(reader->lists, "ProblemSize"), axis));
    Strings factors = {0};
    for (size_t i = 0; i < json_array_size(divisors); i++) {
        const char *factor = formula(reader, json_array_get(divisors, i), "1");
        if (!factor)
            return NULL;
        LIST_PUSH(reader->arena, factors, is_identifier(factor) ? factor : arena_format(reader->arena, "(%s)", factor));
    }

    return arena_format(reader->arena, "ceil_div(%s, %s)", extent ? extent : "1",
                        factors.count ? strings_join(reader->arena, factors, " * ") : block);
}

/* NULL if KTT has no such action. */
static const char *modified_size(Arena *arena, const char *size, const char *action, const char *parameter) {
    static const char *const operators[][2] = {{"Add", "+"}, {"Subtract", "-"}, {"Multiply", "*"}, {"Divide", "/"}};
    if (equal(action, "DivideCeil"))
        return arena_format(arena, "ceil_div(%s, %s)", size, parameter);

    for (size_t i = 0; i < COUNT(operators); i++)
        if (equal(action, operators[i][0]))
            return arena_format(arena, "(%s) %s %s", size, operators[i][1], parameter);
    return NULL;
}

/* KTT's older files give plain sizes, and a list of steps by which parameters change them. */
static bool apply_modifiers(const T1Reader *reader, const char *grid_key) {
    size_t index;
    json_t *modifier;
    json_array_foreach (json_object_get(reader->kernel, "Modifiers"), index, modifier) {
        const char *type = json_get_string(modifier, "Type"), *parameter = json_get_string(modifier, "Parameter");
        size_t axis = 0;
        while (axis < COUNT(axes) && !equal(axes[axis], json_get_string(modifier, "Dimension")))
            axis++;

        json_t *sizes = json_object_get(reader->tree, equal(type, "Local") ? "block" : grid_key);
        bool is_known_type = equal(type, "Local") || equal(type, "Global");
        const char *size = NULL;
        if (is_known_type && parameter && axis < COUNT(axes))
            size = modified_size(reader->arena, json_string_value(json_array_get(sizes, axis)),
                                 json_get_string(modifier, "Action"), parameter);
        if (!size)
            return fail(
                reader->err, STATUS_BAD_INPUT,
                "entry %zu of Modifiers needs a Type (Local or Global), a Dimension (X, Y or Z), a Parameter and an "
                "Action (Add, Subtract, Multiply, Divide or DivideCeil)",
                index + 1);
        json_array_set_new(sizes, axis, json_text(size));
    }
    return true;
}

static bool read_shape(const T1Reader *reader) {
    const json_t *problem = json_object_get(reader->kernel, "ProblemSize");
    for (size_t i = 0; i < MAX(json_array_size(problem), problem != NULL); i++) {
        const char *extent = formula(reader, json_is_array(problem) ? json_array_get(problem, i) : problem, "1");
        if (!extent)
            return error_context(reader->err, "ProblemSize");
        json_array_append_new(json_ensure_array(reader->lists, "ProblemSize"), json_text(extent));
    }

    const char *unit = json_get_string(reader->kernel, "GlobalSizeType");
    if (!unit)
        unit = json_get_string(reader->kernel, "Language");
    const char *grid_key = !problem && equal(unit, "OpenCL") ? "overall" : "grid";

    for (size_t axis = 0; axis < COUNT(axes); axis++) {
        const json_t *global = json_object_get(json_object_get(reader->kernel, "GlobalSize"), axes[axis]);
        const json_t *local = json_object_get(json_object_get(reader->kernel, "LocalSize"), axes[axis]);
        const char *block = formula(reader, local, "1"), *grid = NULL;
        if (block)
            grid = problem ? blocks_along(reader, axis, block) : formula(reader, global, "1");
        if (!grid)
            return error_context(reader->err, "the launch's size along %s", axes[axis]);
        json_array_append_new(json_ensure_array(reader->tree, "block"), json_text(block));
        json_array_append_new(json_ensure_array(reader->tree, grid_key), json_text(grid));
    }
    return apply_modifiers(reader, grid_key);
}

/* The element type, and how many of them make one item, as in `float4`. */
static bool read_type(const T1Reader *reader, const json_t *argument, Scalar *scalar, unsigned long *width) {
    const char *type = needed(reader, argument, "Type");
    *width = 1;
    if (!type || scalar_from_name(type, scalar))
        return type;

    size_t length = strcspn(type, "0123456789");
    *width = strtoul(type + length, NULL, 10);
    return (*width && scalar_from_name(arena_copy(reader->arena, type, length), scalar)) ||
           fail(reader->err, STATUS_BAD_INPUT, "the type '%s' is not supported", type);
}

/* A buffer with the type and size of `argument`, filled as `contents` says. NULL on failure. */
static const char *buffer_value(const T1Reader *reader, const json_t *argument, const json_t *contents) {
    Arena *arena = reader->arena;
    Scalar scalar;
    unsigned long width;
    const char *size = formula(reader, json_object_get(argument, "Size"), "1");
    const char *fill = json_get_string(contents, "FillType");
    const json_t *given = json_object_get(contents, "FillValue");
    const char *number = given ? configuration_value(arena, given) : NULL;
    if (!size || !read_type(reader, argument, &scalar, &width))
        return NULL;

    const char *type = scalars[scalar].name;
    size = width > 1 ? arena_format(arena, "(%s) * %lu", size, width) : arena_format(arena, "(%s)", size);
    if (equal(json_get_string(argument, "MemoryType"), "Local"))
        return arena_format(arena, "local<%s>:%s", type, size);
    if (!fill || equal(fill, "Constant"))
        return arena_format(arena, "fill<%s>:%s:%s", type, size, number ? number : "0");

    const char *usual_bound = scalar_is_float(scalar) ? "1" : "2";
    if (equal(fill, "Random"))
        return arena_format(arena, "random<%s>:%s:0:%s", type, size,
                            json_number_value(given) > 0 ? number : usual_bound);
    if (!equal(fill, "BinaryRaw"))
        fail(reader->err, STATUS_BAD_INPUT, "the fill type '%s' is not supported; use Constant, Random or BinaryRaw",
             fill);
    else if (needed(reader, contents, "DataSource"))
        return arena_format(arena, "file<%s>:%s", type, json_get_string(contents, "DataSource"));
    return NULL;
}

static bool read_reference(const T1Reader *reader, const json_t *argument, const char *name, const json_t *reference) {
    const char *value = buffer_value(reader, argument, reference);
    if (!value)
        return false;
    set_text(json_ensure_object(reader->tree, "expect"), name, value);

    const json_t *threshold = json_object_get(reference, "ValidationThreshold");
    bool is_relative = equal(json_get_string(reference, "ValidationMethod"), "SideBySideRelativeComparison");
    if (threshold) {
        set_text(json_ensure_object(reader->tree, is_relative ? "rtol" : "atol"), name,
                 configuration_value(reader->arena, threshold));
        set_text(json_ensure_object(reader->tree, is_relative ? "atol" : "rtol"), name, "0");
    }
    return true;
}

/* Arguments go by position, since their names need not be the kernel's. A variable goes by its name. */
static bool read_argument(const T1Reader *reader, const json_t *argument, size_t *position) {
    const char *memory = json_get_string(argument, "MemoryType"), *own_name = json_get_string(argument, "Name");
    const json_t *number = json_object_get(argument, "FillValue");
    bool is_symbol = equal(memory, "Symbol");
    bool is_scalar = equal(memory, "Scalar") || (is_symbol && !json_object_get(argument, "Size"));

    const char *name = is_symbol ? needed(reader, argument, "Name") : arena_format(reader->arena, "%zu", (*position)++);
    const char *value = is_scalar ? formula(reader, number, "0") : buffer_value(reader, argument, argument);
    if (!name || !value)
        return false;

    json_t *arguments = json_ensure_object(reader->tree, "args");
    set_text(arguments, name, value);
    if (own_name && equal(json_get_string(argument, "MemType"), "Constant"))
        set_text(arguments, own_name, value);

    size_t index;
    json_t *reference;
    json_array_foreach (json_object_get(reader->kernel, "ReferenceArguments"), index, reference)
        if (own_name && equal(json_get_string(reference, "TargetName"), own_name) &&
            !read_reference(reader, argument, name, reference))
            return false;
    return true;
}

/* A reference for no argument would leave that output unchecked. */
static bool check_reference_targets(const T1Reader *reader) {
    Strings names = {0};
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(reader->kernel, "Arguments"), index, item)
        if (json_get_string(item, "Name"))
            LIST_PUSH(reader->arena, names, json_get_string(item, "Name"));

    json_array_foreach (json_object_get(reader->kernel, "ReferenceArguments"), index, item) {
        const char *target = needed(reader, item, "TargetName");
        if (!target)
            return error_context(reader->err, "reference argument %zu", index + 1);
        if (!strings_contain(names, target))
            return fail(reader->err, STATUS_BAD_INPUT, "the TargetName '%s' is no argument's Name%s", target,
                        suggestion(reader->arena, target, names));
    }
    return true;
}

/* The default dialect takes all that older ones do, and NVIDIA's headers no longer take those. */
static bool is_old_dialect(const char *option) {
    const char *name = option + strspn(option, "-");
    return starts_with(name, "std=c++") && !starts_with(name, "std=c++2");
}

static bool read_kernel(const T1Reader *reader) {
    const json_t *kernel = reader->kernel;
    const char *language = needed(reader, kernel, "Language"), *file = needed(reader, kernel, "KernelFile");
    if (!language || !file || !needed(reader, kernel, "KernelName"))
        return false;
    if (!equal(language, "CUDA") && !equal(language, "OpenCL"))
        return fail(reader->err, STATUS_BAD_INPUT, "the language '%s' is not supported; CUDA and OpenCL are", language);

    set_text(json_ensure_object(reader->tree, "source"), equal(language, "CUDA") ? "cuda" : "opencl", file);
    set_text(reader->tree, "kernel", json_get_string(kernel, "KernelName"));
    set_text(json_ensure_object(reader->tree, "defines"), "kernel_tuner", "1"); /* kernels test for it */
    Strings options = json_to_strings(reader->arena, json_object_get(kernel, "CompilerOptions"));
    LIST_EACH (option, options)
        if (!is_old_dialect(*option))
            json_array_append_new(json_ensure_array(reader->tree, "options"), json_text(*option));

    const char *shared = formula(reader, json_object_get(kernel, "SharedMemory"), "0");
    if (!shared)
        return error_context(reader->err, "SharedMemory");
    if (!equal(shared, "0"))
        set_text(reader->tree, "shared", shared);
    if (!read_shape(reader) || !check_reference_targets(reader))
        return false;

    size_t index, position = 0;
    json_t *argument;
    json_array_foreach (json_object_get(kernel, "Arguments"), index, argument)
        if (!read_argument(reader, argument, &position))
            return error_context(reader->err, "argument %zu", index + 1);
    return true;
}

static bool read_search(const T1Reader *reader, const json_t *root) {
    static const char *const strategies[][2] = {{"brute_force", "exhaustive"},
                                                {"Deterministic", "exhaustive"},
                                                {"random_sample", "random"},
                                                {"Random", "random"}};
    static const char *const budgets[][3] = {{"TuningDuration", "seconds", ""},
                                             {"ConfigurationCount", "evaluations", ""},
                                             {"ConfigurationFraction", "evaluations", " * configurations"}};

    const char *strategy = json_get_string(json_object_get(root, "Search"), "Name");
    for (size_t i = 0; strategy && i < COUNT(strategies); i++)
        if (!strcasecmp(strategy, strategies[i][0]))
            set_text(reader->tune, "strategy", strategies[i][1]);

    size_t index;
    json_t *budget, *given = json_object_get(root, "Budget");
    if (json_is_object(given))
        given = json_keep(reader->arena, json_pack("[O]", given));
    json_array_foreach (given, index, budget) {
        size_t row = 0;
        while (row < COUNT(budgets) && !equal(json_get_string(budget, "Type"), budgets[row][0]))
            row++;
        const json_t *amount = json_object_get(budget, "BudgetValue");
        if (row == COUNT(budgets) || !json_is_number(amount))
            return fail(reader->err, STATUS_BAD_INPUT, "budget %zu needs a known Type, and a number as its BudgetValue",
                        index + 1);
        set_text(reader->tune, budgets[row][1],
                 arena_format(reader->arena, "%s%s", configuration_value(reader->arena, amount), budgets[row][2]));
    }
    return true;
}

bool t1_read(Arena *arena, const char *path, Case *into, Error *err) {
    const json_t *root = json_read_file(arena, path, err);
    if (!root)
        return false;

    Document document = {path, json_keep(arena, json_object()), json_keep(arena, json_object())};
    T1Reader reader = {arena,
                       json_object_get(root, "KernelSpecification"),
                       document.root,
                       json_ensure_object(document.root, "tune"),
                       json_keep(arena, json_object()),
                       err};

    const json_t *space = json_object_get(root, "ConfigurationSpace");
    double version = json_get_number(json_object_get(root, "General"), "FormatVersion");
    if (!json_is_object(space) || !json_is_object(reader.kernel))
        return fail(err, STATUS_BAD_INPUT, "%s is no T1 file: it lacks ConfigurationSpace or KernelSpecification",
                    path);
    if (version >= 2)
        return fail(err, STATUS_BAD_INPUT, "%s has T1 format %g, and this release reads format 1", path, version);

    if (!read_space(&reader, space) || !read_kernel(&reader) || !read_search(&reader, root))
        return error_context(err, "%s", path);
    return case_merge(arena, into, &document, "", (Strings){0}, err);
}
