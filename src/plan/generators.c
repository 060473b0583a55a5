/* Values such as random:N, as work for each lane of a buffer. */
#include <inttypes.h>
#include <string.h>

#include "plan/resolve_buffer.h"

bool describe_shape(Names *names, Strings axes, Buffer *buffer, Error *err) {
    if (axes.count > MOST_AXES)
        return fail(err, STATUS_BAD_INPUT, "a shape has at most %d axes", MOST_AXES);

    buffer->shape.rank = (unsigned)axes.count;
    buffer->count = 1;
    for (size_t axis = 0; axis < axes.count; axis++) {
        if (!names_count(names, axes.items[axis], &buffer->shape.extent[axis], err))
            return false;
        if (__builtin_mul_overflow(buffer->count, buffer->shape.extent[axis], &buffer->count) ||
            buffer->count > (UINT64_C(1) << 60) / buffer->layout.element_bytes)
            return fail(err, STATUS_BAD_INPUT, "that many elements are more than any device's memory holds");
    }
    return true;
}

static bool fits(Scalar scalar, Number value, Error *err) {
    uint64_t bits;
    return scalar_store(scalar, value, &bits, err);
}

static bool plan_whole_range(Scalar scalar, const Number *given, size_t count, MakeWork *work, Error *err) {
    WideInt whole[3] = {0, 2, 1};
    if (!count && scalar != SCALAR_BOOL)
        return fail(err, STATUS_BAD_INPUT, "random integers need a range, as in random:N:0:100");

    for (size_t i = 0; i < count; i++)
        if (!number_as_whole(given[i], &whole[i]))
            return fail(err, STATUS_BAD_INPUT, "the range of whole numbers has a bound that is not whole: %g",
                        given[i].real);
    if (whole[0] >= whole[1] || whole[2] < 1)
        return fail(err, STATUS_BAD_INPUT,
                    "the range is empty: HI is excluded, so it must exceed LO, and a step is at least 1");

    work->kind = MAKE_WHOLE;
    work->base = (Word)whole[0];
    work->step = (Word)whole[2];
    work->choices = (Word)CEIL_DIV(whole[1] - whole[0], whole[2]);
    return fits(scalar, number_integer(whole[0]), err) && fits(scalar, number_integer(whole[1] - 1), err);
}

static bool plan_uniform(const Number *given, size_t count, MakeWork *work, Error *err) {
    work->kind = MAKE_UNIFORM;
    work->low = count ? number_as_double(given[0]) : -1;
    work->high = count ? number_as_double(given[1]) : 1;

    bool is_range = work->low < work->high && isfinite(work->high - work->low);
    return is_range || fail(err, STATUS_BAD_INPUT, "the range must be finite, with HI above LO");
}

static bool plan_normal(const Number *given, size_t count, MakeWork *work, Error *err) {
    work->kind = MAKE_NORMAL;
    work->low = count ? number_as_double(given[0]) : 0;
    work->high = count ? number_as_double(given[1]) : 1;
    return work->high >= 0 || fail(err, STATUS_BAD_INPUT, "the deviation is negative");
}

static bool plan_lane(Form form, Scalar scalar, const Number *given, size_t count, MakeWork *work, Error *err) {
    if (form == FORM_ZEROS)
        return true;
    if (form == FORM_FILL)
        return scalar_store(scalar, given[0], &work->base, err);

    if (form == FORM_IOTA || form == FORM_PERM) {
        work->kind = form == FORM_IOTA ? MAKE_IOTA : MAKE_PERMUTATION;
        return !work->total || fits(scalar, number_integer(work->total - 1), err);
    }
    if (form == FORM_INTEGERS || (form == FORM_RANDOM && !scalar_is_float(scalar)))
        return plan_whole_range(scalar, given, count, work, err);

    if (!scalar_is_float(scalar))
        return fail(err, STATUS_BAD_INPUT, "normal values are floats, and the elements are %s; use random:N:LO:HI",
                    scalars[scalar].c_name);
    bool ok = form == FORM_RANDOM ? plan_uniform(given, count, work, err) : plan_normal(given, count, work, err);
    return ok && fits(scalar, number_real(work->low), err) && fits(scalar, number_real(work->high), err);
}

bool describe_generated(Names *names, const Value *value, Buffer *buffer, Error *err) {
    const Layout *layout = &buffer->layout;
    if (layout->is_untyped && value->form != FORM_SCRATCH)
        return fail(err, STATUS_BAD_INPUT,
                    "the type of the elements is not known; give it, as in random<f32>:N or out<u8>:N");
    if (!describe_shape(names, value->shape, buffer, err))
        return false;
    if (value->form == FORM_OUT || value->form == FORM_SCRATCH) {
        buffer->role = value->form == FORM_OUT ? ROLE_OUT : ROLE_SCRATCH;
        return true;
    }

    Number given[3];
    for (size_t i = 0; i < value->parts.count; i++) {
        if (!names_evaluate(names, value->parts.items[i], &given[i], err))
            return false;
        if (layout_is_real(layout) && value->form != FORM_INTEGERS)
            names_warn_if_truncated(names, buffer->name, value->parts.items[i], given[i]);
    }

    /* Each buffer has its own stream, by its name. */
    uint64_t seed = 0;
    if (!names_count_at(names, "seed", &seed, err))
        return false;
    for (const char *letter = buffer->name; *letter; letter++)
        seed = scramble(seed + GOLDEN_STEP) + (unsigned char)*letter;

    MakeWork *works = NEW_ARRAY(names->arena, MakeWork, layout_lane_count(layout) + 1);
    for (size_t lane = 0; lane < layout_lane_count(layout); lane++) {
        works[lane] = (MakeWork){.lane = layout_lane(layout, lane),
                                 .seed = scramble(seed + (lane + 1) * GOLDEN_STEP),
                                 .total = buffer->count * layout_lane_width(layout)};
        const Leaf *leaf = &layout->leaves.items[lane];
        if (!plan_lane(value->form, leaf->scalar, given, value->parts.count, &works[lane], err))
            return *leaf->member && error_context(err, "member %s", leaf->member);
    }

    buffer->source = (Source){.kind = SOURCE_MADE, .works = works};
    hash_add(&buffer->key, works, layout_lane_count(layout) * sizeof *works);
    return true;
}
