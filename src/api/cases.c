/* The public library's cases. */
#include <string.h>

#include "api/objects.h"
#include "base/guest.h"
#include "case/keys.h"

/* One call's arguments. */
typedef struct {
    lathe_case *owner;
    const char *place; /* or a path */
    const char *value;
} Edit;

static lathe_status apply_edit(bool (*work)(void *edit, Error *err), Edit edit) {
    Error err;
    if (!edit.owner)
        return LATHE_BAD_INPUT;
    if (guest_call(work, &edit, &err))
        return LATHE_OK;

    if (edit.owner->error.status == STATUS_OK)
        edit.owner->error = err;
    return (lathe_status)err.status;
}

static bool initialize(void *context, Error *err) {
    (void)err;
    lathe_case *owner = ((Edit *)context)->owner;
    owner->subject = case_new(&owner->arena);
    return true;
}

lathe_case *lathe_case_new(void) {
    lathe_case *subject = object_new(sizeof *subject);
    if (apply_edit(initialize, (Edit){subject}) == LATHE_OK)
        return subject;

    object_free(subject);
    return NULL;
}

static bool load(void *context, Error *err) {
    const Edit *edit = context;
    return case_read(&edit->owner->arena, &edit->owner->subject, edit->place, err);
}

lathe_status lathe_case_load(lathe_case *subject, const char *path) {
    return apply_edit(load, (Edit){subject, path});
}

/* Reads a setting as a file of one key would be read, which checks it. With no case to go into, it only checks. */
static bool merge(Case *into, const char *place, json_t *value, Error *err) {
    Arena arena = {0};
    Strings levels = split(&arena, place, '/');
    for (size_t i = levels.count; i-- > 0;) {
        bool is_item = i > 0 && equal(levels.items[i - 1], "launches");
        value = is_item ? json_pack("[o]", value) : json_pack("{so}", levels.items[i], value);
    }

    Case scratch = case_new(&arena);
    Document document = {.root = json_keep(&arena, value)};
    bool ok = case_merge(&arena, into ? into : &scratch, &document, "", (Strings){0}, err);
    arena_free(&arena);
    return ok;
}

static bool set(void *context, Error *err) {
    const Edit *edit = context;
    Case *subject = &edit->owner->subject;
    if (edit->value && !strchr(edit->place, '/'))
        return merge(subject, edit->place, json_text(edit->value), err);

    /* Merging "work/flops" would replace all of `work`, so a deeper place is only checked that way. */
    if (edit->value && !merge(NULL, edit->place, json_text(edit->value), err))
        return false;
    case_set(subject, edit->place, edit->value);
    return true;
}

lathe_status lathe_case_set(lathe_case *subject, const char *place, const char *value) {
    return apply_edit(set, (Edit){subject, place, value});
}

static bool add(void *context, Error *err) {
    const Edit *edit = context;
    const CaseKey *known = case_key(edit->place, IN_CASE);
    if (!known || known->holds != HOLDS_LIST)
        return fail(err, STATUS_BAD_INPUT, "'%s' is not a list of a case", edit->place);

    case_append(&edit->owner->subject, edit->place, edit->value);
    return true;
}

lathe_status lathe_case_add(lathe_case *subject, const char *key, const char *value) {
    return apply_edit(add, (Edit){subject, key, value});
}

static bool save(void *context, Error *err) {
    const Edit *edit = context;
    return case_write(&edit->owner->arena, &edit->owner->subject, edit->place, err);
}

lathe_status lathe_case_save(lathe_case *subject, const char *path) {
    return apply_edit(save, (Edit){subject, path});
}

const char *lathe_case_error(const lathe_case *subject) {
    if (!subject)
        return "out of memory";
    return subject->error.status == STATUS_OK ? NULL : subject->error.message;
}

void lathe_case_free(lathe_case *subject) {
    object_free(subject);
}
