#include "fuse/built/format/plan.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"

static const char *const guard_kinds[] = {"argument", "variable", "table"};
static const char *const pass_kinds[] = {"array", "spare", "scalar"};

const char *fused_kernel_path(Arena *arena, const char *folder, const char *kernel, const char *extension) {
    return arena_format(arena, "%s/kernels/%s%s", folder, kernel, extension);
}

static void add_kernel_names(Arena *arena, const Stretch *stretch, Strings *names) {
    LIST_EACH (choice, stretch->choices)
        LIST_EACH (step, choice->steps)
            LIST_EACH (form, step->forms)
                if (form->kernel && !strings_contain(*names, form->kernel))
                    LIST_PUSH(arena, *names, form->kernel);
}

Strings plan_kernel_names(Arena *arena, const ProgramPlan *plan) {
    Strings names = {0};
    LIST_EACH (pattern, plan->patterns)
        LIST_EACH (stretch, pattern->stretches)
            add_kernel_names(arena, stretch, &names);
    return names;
}

size_t pattern_launches_after(const FusedPattern *pattern) {
    size_t count = pattern->launches.count;
    LIST_EACH (stretch, pattern->stretches)
        LIST_EACH (choice, stretch->choices)
            LIST_EACH (step, choice->steps)
                if (step->forms.count)
                    count -= step->launches.count - (step->forms.items[0].kernel != NULL);
    return count;
}

/* Writing */

static void put_count(json_t *object, const char *key, size_t count) {
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

static json_t *indices_json(Indices indices) {
    json_t *array = json_array();
    LIST_EACH (index, indices)
        json_array_append_new(array, json_integer((json_int_t)*index));
    return array;
}

static json_t *launch_json(const PatternLaunch *launch) {
    const uint32_t *grid = launch->shape.grid, *block = launch->shape.block;
    json_t *object = json_pack("{so ss s[iii] s[iii] sb}", "kernel", json_text(launch->symbol), "code",
                               launch->code_hash, "grid", grid[0], grid[1], grid[2], "block", block[0], block[1],
                               block[2], "then_waits", launch->is_followed_by_wait);
    put_count(object, "shared", launch->shape.shared_bytes);
    return object;
}

static json_t *guard_json(const PatternGuard *guard) {
    json_t *object =
        json_pack("{ss so}", "kind", guard_kinds[guard->kind], "value", json_sprintf("0x%" PRIx64, guard->value));
    put_count(object, "launch", guard->launch);
    put_count(object, "source", guard->source);
    put_count(object, "at", guard->at_bytes);
    put_count(object, "size", guard->size_bytes);

    if (guard->array != NO_ARRAY)
        put_count(object, "array", (size_t)guard->array);
    if (guard->symbol)
        json_object_set_new(object, "symbol", json_text(guard->symbol));
    return object;
}

static json_t *parameter_json(const StepParameter *parameter) {
    json_t *object = json_pack("{ss}", "kind", pass_kinds[parameter->kind]);
    if (parameter->kind != PASS_SCALAR) {
        put_count(object, "array", parameter->array);
        return object;
    }

    put_count(object, "launch", parameter->launch);
    put_count(object, "argument", parameter->argument);
    put_count(object, "at", parameter->at_bytes);
    put_count(object, "size", parameter->size_bytes);
    return object;
}

static json_t *step_json(const FusedStep *step) {
    json_t *forms = json_array(), *parameters = json_array();
    LIST_EACH (form, step->forms)
        json_array_append_new(forms,
                              json_pack("{ss? sI sI}", "kernel", form->kernel, "blocks", (json_int_t)form->block_count,
                                        "threads", (json_int_t)form->block_threads));
    LIST_EACH (parameter, step->parameters)
        json_array_append_new(parameters, parameter_json(parameter));
    return json_pack("{so so so}", "launches", indices_json(step->launches), "forms", forms, "parameters", parameters);
}

static json_t *stretch_json(const Stretch *stretch) {
    json_t *choices = json_array();
    LIST_EACH (choice, stretch->choices) {
        json_t *steps = json_array();
        LIST_EACH (step, choice->steps)
            json_array_append_new(steps, step_json(step));
        json_array_append_new(choices, steps);
    }
    return json_pack("{sI so so sb so}", "launches", (json_int_t)stretch->count, "arrays",
                     indices_json(stretch->arrays), "unordered_sums", indices_json(stretch->unordered_sums),
                     "may_be_stirred", stretch->may_be_stirred, "choices", choices);
}

json_t *fused_pattern_json(const FusedPattern *pattern) {
    json_t *launches = json_array(), *arrays = json_array(), *guards = json_array(), *stretches = json_array();
    LIST_EACH (launch, pattern->launches)
        json_array_append_new(launches, launch_json(launch));
    LIST_EACH (array, pattern->arrays)
        json_array_append_new(arrays,
                              json_pack("{so sI sI}", "name", json_text(array->name), "size",
                                        (json_int_t)array->size_bytes, "float_size", (json_int_t)array->float_bytes));
    LIST_EACH (guard, pattern->guards)
        json_array_append_new(guards, guard_json(guard));
    LIST_EACH (stretch, pattern->stretches)
        json_array_append_new(stretches, stretch_json(stretch));

    return json_pack("{so so so so sb sI}", "launches", launches, "arrays", arrays, "guards", guards, "stretches",
                     stretches, "graph", pattern->goes_as_graph, "measured_instance",
                     (json_int_t)pattern->measured_instance);
}

static json_t *program_plan_json(Arena *arena, const ProgramPlan *plan) {
    json_t *patterns = json_array();
    LIST_EACH (pattern, plan->patterns)
        json_array_append_new(patterns, fused_pattern_json(pattern));

    return json_keep(arena,
                     json_pack("{si ss so ss so ss so}", "lathe", FUSION_PLAN_FORMAT, "kind", "program-fusion",
                               "program", json_text(plan->program), "program_hash", plan->program_hash, "device",
                               json_text(plan->device), "code_extension", plan->code_extension, "patterns", patterns));
}

/* Of the file's own tree, so that it still holds when a later release writes more. */
static const char *digest_of(Arena *arena, const json_t *root, const char *folder, const ProgramPlan *plan,
                             Error *err) {
    json_t *rest = json_keep(arena, json_deep_copy(root));
    json_object_del(rest, "digest");
    char *text = json_dumps(rest, JSON_COMPACT | JSON_SORT_KEYS);
    if (!text)
        on_exhaustion();

    Hash hash = {0};
    hash_add_string(&hash, text);
    free(text);

    Strings kernels = plan_kernel_names(arena, plan);
    LIST_EACH (kernel, kernels)
        if (!hash_add_file(&hash, fused_kernel_path(arena, folder, *kernel, plan->code_extension), err))
            return NULL;
    return hash_hex(arena, hash);
}

bool program_plan_write(Arena *arena, const char *folder, const ProgramPlan *plan, Error *err) {
    json_t *root = program_plan_json(arena, plan);
    const char *digest = digest_of(arena, root, folder, plan, err);
    if (!digest)
        return false;

    json_object_set_new(root, "digest", json_text(digest));
    return json_write_file(path_join(arena, folder, FUSION_PLAN_NAME), root, err);
}

/* Reading */

typedef struct {
    Arena *arena;
    const char *bad_key; /* the first whose value was missing or out of range */
    const FusedPattern *pattern;
} PlanReader;

static void require(PlanReader *reader, bool holds, const char *key) {
    if (!holds && !reader->bad_key)
        reader->bad_key = key;
}

/* A number below `end`. */
static size_t count_of(PlanReader *reader, const json_t *value, size_t end, const char *key) {
    bool is_valid = json_is_integer(value) && json_integer_value(value) >= 0 && (size_t)json_integer_value(value) < end;
    require(reader, is_valid, key);
    return is_valid ? (size_t)json_integer_value(value) : 0;
}

static size_t read_count(PlanReader *reader, const json_t *object, const char *key, size_t end) {
    return count_of(reader, json_object_get(object, key), end, key);
}

static const char *read_text(PlanReader *reader, const json_t *object, const char *key) {
    const char *text = json_get_string(object, key);
    require(reader, text, key);
    return text ? text : "";
}

static const json_t *read_list(PlanReader *reader, const json_t *object, const char *key) {
    const json_t *list = json_object_get(object, key);
    require(reader, json_is_array(list), key);
    return list;
}

#define EACH_ITEM(item, list)                                                                                          \
    for (size_t item##_index = 0; item##_index < json_array_size(list); item##_index++)                                \
        for (const json_t *item = json_array_get(list, item##_index); item; item = NULL)

static unsigned read_kind(PlanReader *reader, const json_t *object, const char *const kinds[3]) {
    for (unsigned kind = 0; kind < 3; kind++)
        if (equal(json_get_string(object, "kind"), kinds[kind]))
            return kind;

    require(reader, false, "kind");
    return 0;
}

static Indices read_indices(PlanReader *reader, const json_t *object, const char *key, size_t end) {
    Indices indices = {0};
    EACH_ITEM (item, read_list(reader, object, key))
        LIST_PUSH(reader->arena, indices, count_of(reader, item, end, key));
    return indices;
}

static PatternLaunch read_launch(PlanReader *reader, const json_t *object) {
    PatternLaunch launch = {read_text(reader, object, "kernel"), read_text(reader, object, "code")};
    for (size_t axis = 0; axis < 3; axis++) {
        launch.shape.grid[axis] =
            (uint32_t)count_of(reader, json_array_get(json_object_get(object, "grid"), axis), INT32_MAX, "grid");
        launch.shape.block[axis] =
            (uint32_t)count_of(reader, json_array_get(json_object_get(object, "block"), axis), INT32_MAX, "block");
    }

    launch.shape.shared_bytes = read_count(reader, object, "shared", INT32_MAX);
    launch.is_followed_by_wait = json_get_bool(object, "then_waits");
    return launch;
}

static PatternGuard read_guard(PlanReader *reader, const json_t *object) {
    const FusedPattern *pattern = reader->pattern;
    PatternGuard guard = {read_kind(reader, object, guard_kinds),
                          read_count(reader, object, "launch", pattern->launches.count)};
    guard.source = read_count(reader, object, "source", guard.kind == GUARD_TABLE ? pattern->arrays.count : INT32_MAX);
    guard.at_bytes = read_count(reader, object, "at", INT32_MAX);
    guard.size_bytes = read_count(reader, object, "size", sizeof guard.value + 1);
    guard.symbol = guard.kind == GUARD_VARIABLE ? read_text(reader, object, "symbol") : NULL;
    guard.value = strtoull(read_text(reader, object, "value"), NULL, 16);

    guard.array = NO_ARRAY;
    if (guard.kind == GUARD_VARIABLE || json_object_get(object, "array"))
        guard.array = (int)read_count(reader, object, "array", pattern->arrays.count);
    return guard;
}

static bool is_guarded(const FusedPattern *pattern, size_t array) {
    LIST_EACH (guard, pattern->guards)
        if (guard->array == (int)array)
            return true;
    return false;
}

static StepParameter read_parameter(PlanReader *reader, const json_t *object) {
    StepParameter parameter = {read_kind(reader, object, pass_kinds)};
    if (parameter.kind != PASS_SCALAR) {
        parameter.array = read_count(reader, object, "array", reader->pattern->arrays.count);
        require(reader, is_guarded(reader->pattern, parameter.array), "array");
        return parameter;
    }

    parameter.launch = read_count(reader, object, "launch", reader->pattern->launches.count);
    parameter.argument = read_count(reader, object, "argument", INT32_MAX);
    parameter.at_bytes = read_count(reader, object, "at", INT32_MAX);
    parameter.size_bytes = read_count(reader, object, "size", sizeof(uint64_t) + 1);
    return parameter;
}

static FusedStep read_step(PlanReader *reader, const json_t *object) {
    FusedStep step = {read_indices(reader, object, "launches", reader->pattern->launches.count)};
    EACH_ITEM (item, read_list(reader, object, "forms")) {
        StepForm form = {json_get_string(item, "kernel"), read_count(reader, item, "blocks", INT32_MAX),
                         FUSED_BLOCK_THREADS};
        if (json_object_get(item, "threads"))
            form.block_threads = read_count(reader, item, "threads", MOST_BLOCK_THREADS + 1);
        require(reader, form.kernel ? is_identifier(form.kernel) : json_is_null(json_object_get(item, "kernel")),
                "kernel");
        LIST_PUSH(reader->arena, step.forms, form);
    }

    EACH_ITEM (item, read_list(reader, object, "parameters"))
        LIST_PUSH(reader->arena, step.parameters, read_parameter(reader, item));
    return step;
}

/* Its steps must hold each launch of the stretch once. */
static StretchChoice read_choice(PlanReader *reader, const json_t *steps, const Stretch *stretch) {
    StretchChoice choice = {0};
    unsigned counts[MOST_FUSED_LAUNCHES] = {0};
    EACH_ITEM (item, steps) {
        FusedStep step = read_step(reader, item);
        LIST_EACH (launch, step.launches)
            counts[*launch]++;
        LIST_PUSH(reader->arena, choice.steps, step);
    }

    for (size_t launch = 0; launch < MOST_FUSED_LAUNCHES; launch++)
        require(reader, counts[launch] == (launch - stretch->first < stretch->count), "launches");
    return choice;
}

static void read_stretches(PlanReader *reader, const json_t *list, FusedPattern *pattern) {
    size_t first = 0;
    EACH_ITEM (item, list) {
        Stretch stretch = {first, read_count(reader, item, "launches", pattern->launches.count - first + 1)};
        stretch.arrays = read_indices(reader, item, "arrays", pattern->arrays.count);
        if (json_object_get(item, "unordered_sums"))
            stretch.unordered_sums = read_indices(reader, item, "unordered_sums", pattern->arrays.count);
        stretch.may_be_stirred = json_get_bool(item, "may_be_stirred");
        EACH_ITEM (steps, read_list(reader, item, "choices"))
            LIST_PUSH(reader->arena, stretch.choices, read_choice(reader, steps, &stretch));

        LIST_PUSH(reader->arena, pattern->stretches, stretch);
        first += stretch.count;
    }
    require(reader, first == pattern->launches.count, "stretches");
}

static FusedPattern read_pattern(PlanReader *reader, const json_t *object) {
    FusedPattern pattern = {.goes_as_graph = json_get_bool(object, "graph")};
    pattern.measured_instance = read_count(reader, object, "measured_instance", INT32_MAX);
    EACH_ITEM (item, read_list(reader, object, "launches"))
        LIST_PUSH(reader->arena, pattern.launches, read_launch(reader, item));
    require(reader, pattern.launches.count && pattern.launches.count <= MOST_FUSED_LAUNCHES, "launches");
    if (reader->bad_key)
        return pattern;

    reader->pattern = &pattern;
    EACH_ITEM (item, read_list(reader, object, "arrays"))
        LIST_PUSH(reader->arena, pattern.arrays,
                  (PatternArray){read_text(reader, item, "name"), read_count(reader, item, "size", INT64_MAX),
                                 read_count(reader, item, "float_size", sizeof(double) + 1)});
    EACH_ITEM (item, read_list(reader, object, "guards"))
        LIST_PUSH(reader->arena, pattern.guards, read_guard(reader, item));

    read_stretches(reader, read_list(reader, object, "stretches"), &pattern);
    reader->pattern = NULL;
    return pattern;
}

bool program_plan_read(Arena *arena, const char *folder, ProgramPlan *plan, Error *err) {
    const char *path = path_join(arena, folder, FUSION_PLAN_NAME);
    const json_t *root = json_read_file(arena, path, err);
    if (!root)
        return false;

    if (!equal(json_get_string(root, "kind"), "program-fusion"))
        return fail(err, STATUS_BAD_INPUT, "%s is no plan of lathe fuse --into FOLDER -- ./application", path);
    if (json_get_integer(root, "lathe") != FUSION_PLAN_FORMAT)
        return fail(err, STATUS_BAD_INPUT,
                    "%s has format version %" JSON_INTEGER_FORMAT ", and this Lathe reads version %d", path,
                    json_get_integer(root, "lathe"), FUSION_PLAN_FORMAT);

    PlanReader reader = {arena};
    *plan = (ProgramPlan){read_text(&reader, root, "program"), read_text(&reader, root, "program_hash"),
                          read_text(&reader, root, "device"), read_text(&reader, root, "code_extension")};
    EACH_ITEM (item, read_list(&reader, root, "patterns"))
        LIST_PUSH(arena, plan->patterns, read_pattern(&reader, item));
    require(&reader, plan->patterns.count <= MOST_PATTERNS, "patterns");

    if (reader.bad_key)
        return fail(err, STATUS_BAD_INPUT,
                    "%s is damaged: a value of '%s' is missing or out of range; run lathe fuse again", path,
                    reader.bad_key);
    plan->tree = root;
    return true;
}

bool program_plan_check_files(Arena *arena, const char *folder, const ProgramPlan *plan, Error *err) {
    Strings kernels = plan_kernel_names(arena, plan);
    LIST_EACH (kernel, kernels) {
        const char *path = fused_kernel_path(arena, folder, *kernel, plan->code_extension);
        if (!file_exists(path))
            return fail(err, STATUS_BAD_INPUT, "%s is missing; run lathe fuse again", path);
    }
    if (!json_object_get(plan->tree, "digest"))
        return true;

    const char *digest = digest_of(arena, plan->tree, folder, plan, err);
    if (digest && !equal(digest, json_get_string(plan->tree, "digest")))
        return fail(err, STATUS_BAD_INPUT,
                    "the plan in %s or one of its kernels has changed since it was checked; run lathe fuse again",
                    folder);
    return digest != NULL;
}
