#include "plan/steps.h"

#include <string.h>

#include "plan/code.h"
#include "plan/pointers.h"

/* The keys that every kind of step may have. */
static const char *const ordering_keys[] = {"name", "queue", "after"};

static const char *kind_key(StepKind kind) {
    return kind == STEP_COPY ? "copy" : "fill";
}

static bool is_transfer(const Step *step) {
    return step->kind == STEP_COPY || step->kind == STEP_FILL;
}

/* The place of a key inside a step's `copy` or `fill`. */
static const char *transfer_place(const Names *names, const Step *step, const char *key) {
    return arena_format(names->arena, "%s/%s/%s", step->place, kind_key(step->kind), key);
}

static bool check_transfer_keys(const Names *names, const Step *step, Error *err) {
    const Case *subject = names->subject;
    Strings allowed = {0};
    strings_add_array(names->arena, &allowed, ordering_keys, COUNT(ordering_keys));
    LIST_PUSH(names->arena, allowed, kind_key(step->kind));

    const char *key;
    json_t *value;
    json_object_foreach (case_get(subject, step->place), key, value)
        if (!strings_contain(allowed, key)) {
            fail(err, STATUS_BAD_INPUT, "a %s cannot also have `%s`", kind_key(step->kind), key);
            return case_blame(subject, step->place, err);
        }

    bool lacks_source = step->kind == STEP_COPY && !case_text(subject, transfer_place(names, step, "from"));
    if (lacks_source || !case_text(subject, transfer_place(names, step, "to"))) {
        fail(err, STATUS_BAD_INPUT, "a %s needs `%s`", kind_key(step->kind), lacks_source ? "from" : "to");
        return case_blame(subject, step->place, err);
    }
    return true;
}

/* `named` leads from the name of each earlier step to its index. */
static bool read_predecessors(Plan *plan, const Map *named, Step *step, Error *err) {
    const char *place = place_join(plan->arena, step->place, "after");
    Strings names = case_list(plan->arena, plan->names.subject, place);
    LIST_EACH (name, names) {
        const size_t *index = map_get(named, *name);
        if (index) {
            LIST_PUSH(plan->arena, step->predecessors, *index);
            continue;
        }

        Strings known = {0};
        LIST_EACH (earlier, plan->steps)
            if (earlier->name)
                LIST_PUSH(plan->arena, known, earlier->name);
        fail(err, STATUS_BAD_INPUT, "no earlier step has the name '%s'%s", *name,
             known.count ? suggestion(plan->arena, *name, known) : "");
        return case_blame(plan->names.subject, place, err);
    }
    return true;
}

static bool read_order(Plan *plan, Names *names, Map *named, Step *step, Error *err) {
    Arena *arena = plan->arena;
    const char *queue_place = place_join(arena, step->place, "queue");
    uint64_t queue = 0;
    if (!names_count_at(names, queue_place, &queue, err))
        return false;

    if (queue >= MOST_QUEUES || (queue && step->kind == STEP_HOST_CALL)) {
        if (queue >= MOST_QUEUES)
            fail(err, STATUS_BAD_INPUT, "queues are numbered from 0 to %d", MOST_QUEUES - 1);
        else
            fail(err, STATUS_BAD_INPUT, "a host function queues its work on the default stream, which is queue 0");
        return case_blame(names->subject, queue_place, err);
    }
    step->queue = (unsigned)queue;

    if (!read_predecessors(plan, named, step, err))
        return false;

    const char *name_place = place_join(arena, step->place, "name");
    step->name = case_text(names->subject, name_place);
    if (step->name && map_get(named, step->name)) {
        fail(err, STATUS_BAD_INPUT, "an earlier step has the name '%s' too", step->name);
        return case_blame(names->subject, name_place, err);
    }
    if (step->name)
        map_put(arena, named, step->name, arena_copy(arena, &plan->steps.count, sizeof(size_t)));
    return true;
}

/* `place` is that of an item of the list, or NULL for the one step of a case with no list. */
static bool add_step(Plan *plan, Names *names, const char *place, Map *named, Error *err) {
    const json_t *item = place ? case_get(names->subject, place) : NULL;
    Step step = {.place = place};
    if (json_object_get(item, "copy"))
        step.kind = STEP_COPY;
    else if (json_object_get(item, "fill"))
        step.kind = STEP_FILL;

    if (is_transfer(&step)) {
        if (!check_transfer_keys(names, &step, err))
            return false;
    } else {
        if (!add_launch(plan, names, place, err))
            return false;
        step.kind = plan->launches.items[plan->launches.count - 1].host ? STEP_HOST_CALL : STEP_LAUNCH;
    }

    if (place && !read_order(plan, names, named, &step, err))
        return false;
    plan->queue_count = MAX(plan->queue_count, step.queue + 1);
    LIST_PUSH(plan->arena, plan->steps, step);
    return true;
}

bool list_steps(Plan *plan, Names *untyped, Error *err) {
    const Case *subject = untyped->subject;
    const char *list = place_join(plan->arena, untyped->scope, "launches");
    size_t count = json_array_size(case_get(subject, list));
    if (count && case_text(subject, place_join(plan->arena, untyped->scope, "host"))) {
        fail(err, STATUS_BAD_INPUT, "a host function does all of the launching, so there can be no list");
        return case_blame(subject, list, err);
    }

    Map named = {0};
    if (!count && !add_step(plan, untyped, NULL, &named, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!add_step(plan, untyped, arena_format(plan->arena, "%s/%zu", list, i), &named, err))
            return false;

    if (!plan->launches.count) {
        fail(err, STATUS_BAD_INPUT, "the list needs a kernel or a host function beside its copies and fills");
        return case_blame(subject, list, err);
    }

    /* Only now have the launches stopped moving. */
    LIST_EACH (launch, plan->launches)
        plan->steps.items[launch->step_index].launch = launch;
    return true;
}

/* `from` and `to` are pointers, written as in `args` but with the '@' optional. */
static bool parse_operand(Names *names, const char *place, Value *pointer, Error *err) {
    const char *text = case_text(names->subject, place);
    return value_parse(names->arena, text[0] == '@' ? text : arena_format(names->arena, "@%s", text), pointer, err);
}

void declare_transfer_names(Plan *plan) {
    static const char *const operands[] = {"to", "from"};
    LIST_EACH (step, plan->steps) {
        if (!is_transfer(step))
            continue;

        for (size_t i = 0; i < (step->kind == STEP_COPY ? 2 : 1); i++) {
            Value pointer;
            Error ignored; /* binding reports it */
            if (!parse_operand(&plan->names, transfer_place(&plan->names, step, operands[i]), &pointer, &ignored))
                continue;

            Entry *entry = names_find(&plan->names, pointer.target);
            if (entry)
                entry->is_used = true;
        }
    }
}

static size_t room_bytes(const Link *link) {
    return buffer_bytes(link->buffer) - link->offset_bytes;
}

static bool bind_operand(Names *names, const Step *step, const char *key, const char *offset_key, Link *link,
                         Error *err) {
    const char *place = transfer_place(names, step, key);
    Value pointer;
    if (!parse_operand(names, place, &pointer, err) || !follow_pointer(names, &pointer, link, err))
        return case_blame(names->subject, place, err);
    link->buffer->is_used = true;

    const char *offset_place = transfer_place(names, step, offset_key);
    uint64_t offset_bytes = 0;
    if (!names_count_at(names, offset_place, &offset_bytes, err))
        return false;
    if (offset_bytes > room_bytes(link)) {
        fail(err, STATUS_BAD_INPUT, "that is past the %zu bytes of '%s'", buffer_bytes(link->buffer),
             link->buffer->name);
        return case_blame(names->subject, offset_place, err);
    }

    link->offset_bytes += offset_bytes;
    return true;
}

static bool check_room(const Link *link, size_t size_bytes, Error *err) {
    if (size_bytes <= room_bytes(link))
        return true;
    return fail(err, STATUS_BAD_INPUT, "%zu bytes from byte %zu on do not fit '%s', which has %zu", size_bytes,
                link->offset_bytes, link->buffer->name, buffer_bytes(link->buffer));
}

static bool check_copy(const Transfer *copy, Error *err) {
    if (!check_room(&copy->from, copy->size_bytes, err) || !check_room(&copy->to, copy->size_bytes, err))
        return false;

    size_t distance_bytes =
        MAX(copy->from.offset_bytes, copy->to.offset_bytes) - MIN(copy->from.offset_bytes, copy->to.offset_bytes);
    if (copy->from.buffer == copy->to.buffer && distance_bytes < copy->size_bytes)
        return fail(err, STATUS_BAD_INPUT, "the source and the destination overlap in '%s'", copy->to.buffer->name);
    return true;
}

static bool bind_copy(Names *names, Step *step, Error *err) {
    Transfer *copy = &step->transfer;
    if (!bind_operand(names, step, "from", "from-offset", &copy->from, err) ||
        !bind_operand(names, step, "to", "to-offset", &copy->to, err))
        return false;

    copy->size_bytes = room_bytes(&copy->from);
    if (!names_count_at(names, transfer_place(names, step, "bytes"), &copy->size_bytes, err))
        return false;
    return check_copy(copy, err) || case_blame(names->subject, step->place, err);
}

/* With a `width` the value is an integer of that many bytes, as for memset; without, it is an element of the buffer. */
static bool choose_pattern_type(const Buffer *buffer, uint64_t width_bytes, Number value, Scalar *scalar, Error *err) {
    if (!width_bytes) {
        const Layout *layout = &buffer->layout;
        bool has_one_type = layout->is_uniform && layout->leaves.count;
        *scalar = has_one_type ? layout->leaves.items[0].scalar : SCALAR_U8;
        if (has_one_type || !number_is_true(value))
            return true;
        return fail(err, STATUS_BAD_INPUT, "the elements of '%s' have no one type, so the fill needs a `width`",
                    buffer->name);
    }

    bool is_negative = number_as_double(value) < 0;
    for (*scalar = SCALAR_I8; *scalar < SCALAR_COUNT; ++*scalar) {
        bool is_suitable = !scalar_is_float(*scalar) && scalars[*scalar].is_signed == is_negative;
        if (is_suitable && scalars[*scalar].size_bytes == width_bytes)
            return true;
    }
    return fail(err, STATUS_BAD_INPUT, "the width must be 1, 2, 4 or 8 bytes");
}

static bool make_pattern(Names *names, Step *step, uint64_t width_bytes, Error *err) {
    Transfer *fill = &step->transfer;
    const char *text = case_text(names->subject, transfer_place(names, step, "value"));
    Number value = number_integer(0);
    if (text && !names_evaluate(names, text, &value, err))
        return false;

    Scalar scalar;
    if (!choose_pattern_type(fill->to.buffer, width_bytes, value, &scalar, err) ||
        !scalar_store(scalar, value, &fill->pattern, err))
        return false;

    /* Zeros fill any range of bytes. */
    fill->pattern_bytes = fill->pattern || width_bytes ? scalars[scalar].size_bytes : 1;
    if (fill->to.offset_bytes % fill->pattern_bytes || fill->size_bytes % fill->pattern_bytes)
        return fail(err, STATUS_BAD_INPUT, "the offset and the size must be multiples of the value's %zu bytes",
                    fill->pattern_bytes);
    return true;
}

static bool bind_fill(Names *names, Step *step, Error *err) {
    Transfer *fill = &step->transfer;
    if (!bind_operand(names, step, "to", "offset", &fill->to, err))
        return false;

    uint64_t width_bytes = 0;
    fill->size_bytes = room_bytes(&fill->to);
    if (!names_count_at(names, transfer_place(names, step, "bytes"), &fill->size_bytes, err) ||
        !names_count_at(names, transfer_place(names, step, "width"), &width_bytes, err))
        return false;

    if (!check_room(&fill->to, fill->size_bytes, err) || !make_pattern(names, step, width_bytes, err))
        return case_blame(names->subject, step->place, err);
    return true;
}

bool bind_transfers(Plan *plan, Error *err) {
    plan->names.launch = NULL;
    LIST_EACH (step, plan->steps) {
        if (!is_transfer(step))
            continue;

        bool ok = step->kind == STEP_COPY ? bind_copy(&plan->names, step, err) : bind_fill(&plan->names, step, err);
        if (!ok)
            return false;
        step->transfer.to.buffer->is_writable = true;
    }
    return true;
}
