#include "plan/pointers.h"

#include <inttypes.h>
#include <string.h>

Buffer *pointed_buffer(Names *names, const char *name, const Type *pointee, Error *err) {
    Entry *entry = names_find(names, name);
    if (!entry) {
        Strings known = {0};
        LIST_EACH (other, names->all)
            LIST_PUSH(names->arena, known, (*other)->name);
        fail(err, STATUS_BAD_INPUT, "there is no buffer '%s'%s", name, suggestion(names->arena, name, known));
        return NULL;
    }

    entry->is_used = true;
    if (!entry->pointee)
        entry->pointee = pointee;
    return names_buffer(names, entry, err);
}

/* An offset counts elements, unless it is a number followed by B. */
static bool add_offset(Names *names, const char *text, Link *link, Error *err) {
    size_t digit_count = strspn(text, "0123456789");
    bool counts_bytes = digit_count && equal(text + digit_count, "B");
    uint64_t offset;
    if (!names_count(names, counts_bytes ? arena_copy(names->arena, text, digit_count) : text, &offset, err))
        return false;

    size_t unit_bytes = counts_bytes ? 1 : link->buffer->layout.element_bytes;
    size_t room_bytes = buffer_bytes(link->buffer) - link->offset_bytes;
    if (offset > room_bytes / unit_bytes)
        return fail(err, STATUS_BAD_INPUT, "the offset %s is past the %" PRIu64 " elements of '%s'", text,
                    link->buffer->count, link->buffer->name);

    link->offset_bytes += offset * unit_bytes;
    return true;
}

/* The name after '@' may itself stand for a pointer with an offset. Its buffer was found, so the chain ends. */
bool add_pointer_offsets(Names *names, Value value, Link *link, Error *err) {
    while (value_points_at_buffer(&value)) {
        if (value.offset && !add_offset(names, value.offset, link, err))
            return false;

        const char *text = names_find(names, value.target)->text;
        if (!text)
            return true;
        if (!value_parse(names->arena, text, &value, err))
            return false;
    }
    return true;
}

bool follow_pointer(Names *names, const Value *pointer, Link *link, Error *err) {
    *link = (Link){.buffer = pointed_buffer(names, pointer->target, NULL, err)};
    return link->buffer && add_pointer_offsets(names, *pointer, link, err);
}
