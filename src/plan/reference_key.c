#include "plan/reference_key.h"

#include <string.h>

#include "compile/request.h"
#include "plan/python/python_process.h"

/* Python sees the macros that its file mentions. */
static const char *python_source(Arena *arena, const char *path) {
    Error ignored; /* asking it reports that */
    const char *text = has_extension(path, ".py") ? file_read_text(arena, path, LARGEST_SOURCE_BYTES, &ignored) : NULL;
    return text ? text : "";
}

/* Adds the macros that these texts mention, directly or through each other. */
static void add_mentioned_macros(const Plan *plan, Strings texts, Hash *key) {
    Strings defines = plan->units.items[0]->request.defines;
    for (size_t i = 0; i < texts.count; i++)
        LIST_EACH (define, defines) {
            const char *name = arena_copy(plan->arena, *define, strcspn(*define, "=("));
            if (!find_word(texts.items[i], name) || strings_contain(texts, *define))
                continue;

            LIST_PUSH(plan->arena, texts, *define);
            hash_add_string(key, *define);
        }
}

static void add_case_keys(const Plan *plan, const char *const *names, size_t count, Hash *key) {
    for (size_t i = 0; i < count; i++)
        hash_add_string(key, json_compact(plan->arena, case_get(plan->names.subject, names[i])));
}

/* `unevaluated` gets the text of a value that nothing has asked for yet. */
static void add_value(Arena *arena, const Entry *entry, Strings *unevaluated, Hash *key) {
    const Buffer *buffer = entry->buffer;
    if (buffer && buffer->role == ROLE_SCRATCH)
        return;

    if (buffer) {
        hash_add(key, &buffer->key, sizeof(Hash));
        hash_add(key, buffer->shape.extent, buffer->shape.rank * sizeof(uint64_t));
        hash_add_string(key, layout_name(&buffer->layout));
        return;
    }

    hash_add_string(key, entry->has_number ? number_format(arena, entry->number) : entry->text);
    if (!entry->has_number && entry->text && !entry->type)
        LIST_PUSH(arena, *unevaluated, entry->text);
}

Hash plan_reference_key(const Plan *plan) {
    static const char *const asked_keys[] = {"reference", "seed"};
    static const char *const incidental_keys[] = {
        "source", "defines", "derived-defines", "options", "include-dirs", "includes", "std",
        "block",  "grid",    "overall",         "shared",  "args",         "let"};
    Arena *arena = plan->arena;
    const Case *subject = plan->names.subject;
    const char *path = plan->expectations.reference.path;

    /* Host code, Python or C, may read files and variables that nobody can list, so its answers last one session. */
    Hash key = {0};
    hash_add(&key, &(unsigned long){python_session_number()}, sizeof(unsigned long));
    hash_add_string(&key, case_locate(subject, "reference").file);
    hash_add_string(&key, path);
    add_case_keys(plan, asked_keys, COUNT(asked_keys), &key);
    if (!plan->names.options->reuse_answers)
        add_case_keys(plan, incidental_keys, COUNT(incidental_keys), &key);

    Strings texts = {0};
    STRINGS_ADD(arena, &texts, python_source(arena, path), json_compact(arena, case_get(subject, "reference")));
    LIST_EACH (entry, plan->names.all)
        add_value(arena, *entry, &texts, &key);
    add_mentioned_macros(plan, texts, &key);
    return key;
}
