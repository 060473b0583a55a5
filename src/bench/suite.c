/* Reads a suite's file. Every entry is merged into a case here, so that a typo is reported before anything runs. */
#include "bench/suite.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"

static const char *const suite_keys[] = {"lathe",    "suite", "description", "dimensions", "sizes",
                                         "baseline", "rate",  "case",        "data",       "kernels"};
static const char *const kernel_keys[] = {"name", "description", "arithmetic", "needs", "default"};
static const char *const data_keys[] = {"name", "when"};

#define KEY_LIST(keys) ((Strings){(const char **)(keys), COUNT(keys)})
#define FAIL_IN(suite, place, err, ...)                                                                                \
    fail_at(err, STATUS_BAD_INPUT, document_locate(&(suite)->document, place), __VA_ARGS__)

static const char *extent_label(Arena *arena, uint64_t extent) {
    uint64_t leading = extent;
    int zeros = 0;
    for (; leading >= 10 && leading % 10 == 0; leading /= 10)
        zeros++;

    if (leading < 10 && zeros >= 5)
        return arena_format(arena, "%" PRIu64 "e%d", leading, zeros);
    return arena_format(arena, "%" PRIu64, extent);
}

const char *size_label(Arena *arena, const uint64_t *extents, size_t count) {
    Strings labels = {0};
    bool is_cube = true;
    for (size_t i = 0; i < count; i++) {
        LIST_PUSH(arena, labels, extent_label(arena, extents[i]));
        is_cube &= extents[i] == extents[0];
    }
    return is_cube && count ? labels.items[0] : strings_join(arena, labels, "x");
}

bool size_parse(Arena *arena, Strings dimensions, const char *text, Size *size, Error *err) {
    Strings parts = split(arena, text, 'x');
    if (parts.count != 1 && parts.count != dimensions.count)
        return fail(err, STATUS_BAD_INPUT, "the size '%s' has %zu parts; write one number, or %s", text, parts.count,
                    strings_join(arena, dimensions, "x"));

    *size = (Size){0};
    for (size_t i = 0; i < dimensions.count; i++) {
        Number value;
        WideInt whole;
        if (!expr_value(parts.items[parts.count == 1 ? 0 : i], NULL, &value, err))
            return error_context(err, "the size '%s'", text);
        if (!number_as_whole(value, &whole) || whole < 1 || whole > INT64_MAX)
            return fail(err, STATUS_BAD_INPUT, "the size '%s' makes %s %s; a size is a whole number from 1 up", text,
                        dimensions.items[i], number_format(arena, value));
        size->extents[i] = (uint64_t)whole;
    }
    size->label = size_label(arena, size->extents, dimensions.count);
    return true;
}

/* An absent or empty value is NULL. */
static bool read_text(Arena *arena, const Suite *suite, const json_t *mapping, const char *place, const char *key,
                      const char **text, Error *err) {
    const json_t *value = json_object_get(mapping, key);
    *text = json_string_length(value) ? json_string_value(value) : NULL;
    if (json_is_array(value) || json_is_object(value))
        return FAIL_IN(suite, arena_format(arena, "%s/%s", place, key), err, "'%s' must be one word or line", key);
    return true;
}

static bool read_dimensions(Arena *arena, Suite *suite, Error *err) {
    const json_t *listed = json_object_get(suite->document.root, "dimensions");
    Strings names = json_to_strings(arena, listed);
    if (!names.count || names.count > MOST_DIMENSIONS || names.count < json_array_size(listed))
        return FAIL_IN(suite, "/dimensions", err, "'dimensions' must list 1 to %d names, such as [M, N, K]",
                       MOST_DIMENSIONS);

    LIST_EACH (name, names) {
        if (!*name || !is_identifier(*name) || strings_contain(suite->dimensions, *name))
            return FAIL_IN(suite, "/dimensions", err, "each dimension must be a name, and a different one");
        LIST_PUSH(arena, suite->dimensions, *name);
    }
    return true;
}

static bool read_size_list(Arena *arena, const Suite *suite, const json_t *list, const char *place, Sizes *sizes,
                           Error *err) {
    if (!json_array_size(list) || json_array_size(list) > MOST_SIZES)
        return FAIL_IN(suite, place, err, "'sizes' must list 1 to %d sizes, or hold such a list for 'gpu' and 'cpu'",
                       MOST_SIZES);

    size_t i;
    const json_t *item;
    json_array_foreach (list, i, item) {
        Size size;
        const char *item_place = arena_format(arena, "%s/%zu", place, i);
        if (!json_is_string(item))
            return FAIL_IN(suite, item_place, err, "a size is written like 256 or 256x64x32");
        if (!size_parse(arena, suite->dimensions, json_string_value(item), &size, err))
            return error_locate(err, document_locate(&suite->document, item_place));
        LIST_PUSH(arena, *sizes, size);
    }
    return true;
}

static bool read_sizes(Arena *arena, Suite *suite, Error *err) {
    const json_t *sizes = json_object_get(suite->document.root, "sizes");
    if (json_object_size(sizes) == 2)
        return read_size_list(arena, suite, json_object_get(sizes, "gpu"), "/sizes/gpu", &suite->gpu_sizes, err) &&
               read_size_list(arena, suite, json_object_get(sizes, "cpu"), "/sizes/cpu", &suite->cpu_sizes, err);

    if (!read_size_list(arena, suite, sizes, "/sizes", &suite->gpu_sizes, err))
        return false;
    suite->cpu_sizes = suite->gpu_sizes;
    return true;
}

/* An entry of `kernels` or `data` is a mapping, whose name joins those that are `taken`. */
static const char *read_entry_name(Arena *arena, const Suite *suite, const json_t *entry, const char *place,
                                   Strings *taken, Error *err) {
    const char *name = json_get_string(entry, "name");
    if (!name || !*name)
        FAIL_IN(suite, place, err, "this entry needs a 'name'");
    else if (strspn(name, "0123456789") == strlen(name) || strpbrk(name, ",\r\n"))
        FAIL_IN(suite, place, err, "the name '%s' is a number, or holds a comma or a line break", name);
    else if (strings_contain(*taken, name))
        FAIL_IN(suite, place, err, "two entries are named '%s'", name);
    else {
        LIST_PUSH(arena, *taken, name);
        return name;
    }
    return NULL;
}

static bool read_kernel_texts(Arena *arena, const Suite *suite, const json_t *entry, const char *place,
                              SuiteKernel *kernel, Error *err) {
    const struct {
        const char *key, **text;
    } texts[] = {{"description", &kernel->description},
                 {"arithmetic", &kernel->arithmetic},
                 {"needs", &kernel->needs},
                 {"default", &kernel->default_when}};

    for (size_t i = 0; i < COUNT(texts); i++)
        if (!read_text(arena, suite, entry, place, texts[i].key, texts[i].text, err))
            return false;
    return true;
}

static bool read_kernels(Arena *arena, Suite *suite, const Case *shared, Error *err) {
    const json_t *entries = json_object_get(suite->document.root, "kernels"), *entry;
    if (!json_array_size(entries) || json_array_size(entries) > MOST_KERNELS)
        return FAIL_IN(suite, "/kernels", err, "'kernels' must list 1 to %d kernels", MOST_KERNELS);

    Strings names = {0};
    const char *baseline;
    size_t i;
    if (!read_text(arena, suite, suite->document.root, "", "baseline", &baseline, err))
        return false;

    json_array_foreach (entries, i, entry) {
        const char *place = arena_format(arena, "/kernels/%zu", i);
        SuiteKernel *kernel = NEW(arena, SuiteKernel);
        *kernel = (SuiteKernel){i, read_entry_name(arena, suite, entry, place, &names, err)};
        kernel->keys = case_copy(arena, shared);
        if (!kernel->name || !read_kernel_texts(arena, suite, entry, place, kernel, err))
            return false;
        if (!case_merge(arena, &kernel->keys, &suite->document, place, KEY_LIST(kernel_keys), err))
            return false;

        if (!case_get(&kernel->keys, "source") && !case_get(&kernel->keys, "host") &&
            !case_get(&kernel->keys, "launches"))
            return FAIL_IN(suite, place, err, "'%s' needs a 'source' or a 'host' function", kernel->name);

        LIST_PUSH(arena, suite->kernels, kernel);
        if (equal(kernel->name, baseline))
            suite->baseline = kernel;
    }

    if (baseline && !suite->baseline)
        return FAIL_IN(suite, "/baseline", err, "no kernel is named '%s'%s", baseline,
                       suggestion(arena, baseline, names));
    return true;
}

static bool read_condition(Arena *arena, const Suite *suite, const json_t *entry, DataSet *data, Error *err) {
    const char *when;
    bool applies;
    if (!read_text(arena, suite, entry, data->place, "when", &when, err))
        return false;

    SourceLoc loc = document_locate(&suite->document, arena_format(arena, "%s/when", data->place));
    if (when && !suite->data.count)
        return fail_at(err, STATUS_BAD_INPUT, loc, "the first data set is timed at every size, so it has no 'when'");
    data->when = when ? expr_parse(arena, when, err) : NULL;
    if (when && !data->when)
        return error_locate(err, loc);
    return data_applies(suite, data, &suite->cpu_sizes.items[0], &applies, err);
}

static bool read_data(Arena *arena, Suite *suite, Error *err) {
    const json_t *entries = json_object_get(suite->document.root, "data"), *entry;
    if (!entries)
        LIST_PUSH(arena, suite->data, (DataSet){"default"});
    else if (!json_array_size(entries) || json_array_size(entries) > MOST_KERNELS)
        return FAIL_IN(suite, "/data", err, "'data' must list 1 to %d data sets", MOST_KERNELS);

    Strings names = {0};
    size_t i;
    json_array_foreach (entries, i, entry) {
        DataSet data = {.place = arena_format(arena, "/data/%zu", i)};
        Case keys = case_new(arena);
        data.name = read_entry_name(arena, suite, entry, data.place, &names, err);
        if (!data.name || !read_condition(arena, suite, entry, &data, err) ||
            !case_merge(arena, &keys, &suite->document, data.place, KEY_LIST(data_keys), err))
            return false;
        LIST_PUSH(arena, suite->data, data);
    }
    return true;
}

static bool read_heading(Arena *arena, Suite *suite, Error *err) {
    json_t *root = suite->document.root, *value;
    const char *key, *version = json_get_string(root, "lathe");
    if (!version)
        return FAIL_IN(suite, "/lathe", err, "a suite's file starts with 'lathe: %d'", SUITE_FORMAT);
    if (!equal(version, arena_format(arena, "%d", SUITE_FORMAT)))
        return FAIL_IN(suite, "/lathe", err, "this suite has format %s, and this Lathe reads format %d", version,
                       SUITE_FORMAT);

    if (json_object_get(root, "source") && !json_object_get(root, "kernels"))
        return FAIL_IN(suite, "/source", err,
                       "this is a case, for `lathe run`; a suite has `dimensions`, `sizes`, the case's keys under "
                       "`case`, and `kernels`");

    json_object_foreach (root, key, value)
        if (!strings_contain(KEY_LIST(suite_keys), key))
            return FAIL_IN(suite, arena_format(arena, "/%s", key), err, "a suite has no key '%s'%s", key,
                           suggestion(arena, key, KEY_LIST(suite_keys)));

    if (!read_text(arena, suite, root, "", "suite", &suite->name, err))
        return false;
    if (!suite->name)
        suite->name = path_name(path_directory(arena, path_absolute(arena, suite->document.path)));
    return read_text(arena, suite, root, "", "description", &suite->description, err);
}

static bool read_rate(Arena *arena, Suite *suite, Error *err) {
    const char *rate;
    if (!read_text(arena, suite, suite->document.root, "", "rate", &rate, err))
        return false;
    if (rate && !equal(rate, "flops") && !equal(rate, "bytes"))
        return FAIL_IN(suite, "/rate", err, "'rate' is 'flops' or 'bytes', not '%s'", rate);
    suite->counts_bytes = rate ? equal(rate, "bytes") : !case_get(&suite->kernels.items[0]->keys, "work/flops");
    return true;
}

static const char *shipped_suites(Arena *arena) {
    return install_path(arena, "share/lathe/suites");
}

const char *shipped_suite(Arena *arena, const char *name) {
    return arena_format(arena, "%s/%s/suite.yaml", shipped_suites(arena), name);
}

Strings shipped_suite_names(Arena *arena) {
    Strings names = {0}, folders = directory_entries(arena, shipped_suites(arena));
    LIST_EACH (folder, folders)
        if (is_directory(*folder))
            LIST_PUSH(arena, names, path_name(*folder));
    return names;
}

static const char *find_suite(Arena *arena, const char *where, Error *err) {
    const char *inside = path_join(arena, where, "suite.yaml");
    if (file_exists(inside))
        return inside;
    /* Ahead of a file of that name, which in the folder of programs is `gemm` itself. */
    if (!strchr(where, '/') && file_exists(shipped_suite(arena, where)))
        return shipped_suite(arena, where);

    if (is_directory(where)) {
        fail(err, STATUS_BAD_INPUT, "the folder '%s' has no suite.yaml", where);
        return NULL;
    }
    if (file_exists(where))
        return where;
    fail(err, STATUS_BAD_INPUT, "no folder or suite is named '%s'%s", where,
         suggestion(arena, where, shipped_suite_names(arena)));
    return NULL;
}

bool suite_read(Arena *arena, const char *where, Suite *suite, Error *err) {
    *suite = (Suite){0};
    const char *path = find_suite(arena, where, err);
    if (!path || !document_read(arena, path, &suite->document, err))
        return false;
    if (!read_heading(arena, suite, err) || !read_dimensions(arena, suite, err) || !read_sizes(arena, suite, err))
        return false;

    Case shared = case_new(arena);
    if (json_object_get(suite->document.root, "case") &&
        !case_merge(arena, &shared, &suite->document, "/case", (Strings){0}, err))
        return false;
    return read_kernels(arena, suite, &shared, err) && read_data(arena, suite, err) && read_rate(arena, suite, err);
}

const char *suite_list_kernels(Arena *arena, const Suite *suite) {
    Text text = {.arena = arena};
    LIST_EACH (kernel, suite->kernels)
        text_format(&text, "Kernel %zu: %s\n", (*kernel)->index, (*kernel)->name);
    return text_string(&text);
}

const SuiteKernel *suite_find_kernel(Arena *arena, const Suite *suite, const char *word, Error *err) {
    LIST_EACH (kernel, suite->kernels)
        if (equal(word, (*kernel)->name) || equal(word, arena_format(arena, "%zu", (*kernel)->index)))
            return *kernel;
    fail(err, STATUS_BAD_INPUT, "%s has no kernel '%s'; give a number from 0 to %zu, or a name:\n%s", suite->name, word,
         suite->kernels.count - 1, suite_list_kernels(arena, suite));
    return NULL;
}

typedef struct {
    Strings names;
    const Size *size;
} Dimensions;

static bool look_up_dimension(void *context, const char *name, Number *value, Error *err) {
    const Dimensions *dimensions = context;
    for (size_t i = 0; i < dimensions->names.count; i++)
        if (equal(name, dimensions->names.items[i])) {
            *value = number_integer(dimensions->size->extents[i]);
            return true;
        }
    return fail(err, STATUS_BAD_INPUT, "'%s' is not one of the suite's dimensions", name);
}

bool data_applies(const Suite *suite, const DataSet *data, const Size *size, bool *applies, Error *err) {
    Dimensions dimensions = {suite->dimensions, size};
    Number value = number_integer(1);
    if (data->when && !expr_eval(data->when, &(ExprScope){&dimensions, look_up_dimension}, &value, err)) {
        char place[64];
        snprintf(place, sizeof place, "%s/when", data->place);
        return error_locate(err, document_locate(&suite->document, place));
    }
    *applies = number_is_true(value);
    return true;
}

Case suite_case(Arena *arena, const Suite *suite, const SuiteKernel *kernel, const DataSet *data, const Size *size) {
    Case subject = case_copy(arena, &kernel->keys);
    Error never; /* the data set was merged once already, when it was read */
    if (data->place)
        case_merge(arena, &subject, &suite->document, data->place, KEY_LIST(data_keys), &never);
    for (size_t i = 0; i < suite->dimensions.count; i++)
        case_override(&subject, suite->dimensions.items[i], arena_format(arena, "%" PRIu64, size->extents[i]));
    return subject;
}
