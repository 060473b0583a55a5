#include "plan/views.h"

#include <inttypes.h>
#include <string.h>

static const struct {
    Form form;
    TypeKind type;
    const char *example;
} kinds[] = {
    [VIEW_IMAGE] = {FORM_IMAGE, TYPE_IMAGE, "image:@NAME"},
    [VIEW_SAMPLER] = {FORM_SAMPLER, TYPE_SAMPLER, "sampler:linear:clamp"},
    [VIEW_TEXTURE] = {FORM_TEXTURE, TYPE_TEXTURE, "texture:@NAME"},
    [VIEW_SURFACE] = {FORM_SURFACE, TYPE_SURFACE, "surface:@NAME"},
    [VIEW_TENSOR_MAP] = {FORM_TENSOR_MAP, TYPE_TENSOR_MAP, "tensormap:@NAME:[ROWS,COLUMNS]"},
};

bool is_view_type(const Type *type) {
    return type->kind >= TYPE_TENSOR_MAP;
}

static bool evaluate_extents(Names *names, Strings parts, uint64_t values[3], Error *err) {
    if (parts.count > 3)
        return fail(err, STATUS_BAD_INPUT, "expected at most three numbers, separated by x");

    for (size_t i = 0; i < parts.count; i++) {
        if (!names_count(names, parts.items[i], &values[i], err))
            return false;
        if (!values[i] || values[i] > UINT32_MAX)
            return fail(err, STATUS_BAD_INPUT, "%s is out of range", parts.items[i]);
    }
    return true;
}

/* Reads WxH[xD] from a map of the case. */
static bool read_extents(Names *names, const char *map, const char *name, uint64_t values[3], unsigned *count,
                         Error *err) {
    const char *place = names_map_place(names, map, name);
    Strings parts = place ? split(names->arena, case_text(names->subject, place), 'x') : (Strings){0};
    *count = (unsigned)parts.count;
    return evaluate_extents(names, parts, values, err) || case_blame(names->subject, place, err);
}

static bool read_box(Names *names, const char *text, ViewShape *view, unsigned *box_rank, Error *err) {
    Strings axes = list_items(names->arena, text);
    *box_rank = (unsigned)axes.count;
    for (size_t i = 0; i < MIN(axes.count, COUNT(view->box)); i++) {
        uint64_t extent;
        if (!names_count(names, axes.items[axes.count - 1 - i], &extent, err))
            return false;
        view->box[i] = (uint32_t)MIN(extent, UINT32_MAX);
    }
    return true;
}

/* channels=N or swizzle=N. */
static bool read_numeric_option(Names *names, const char *option, uint32_t *setting, Error *err) {
    uint64_t number;
    if (!names_count(names, strchr(option, '=') + 1, &number, err))
        return false;

    *setting = (uint32_t)MIN(number, UINT32_MAX);
    return true;
}

static bool read_option(Names *names, const char *option, ViewShape *view, unsigned *box_rank, Error *err) {
    if (option[0] == '[' && view->kind == VIEW_TENSOR_MAP)
        return read_box(names, option, view, box_rank, err);
    if (starts_with(option, "channels="))
        return read_numeric_option(names, option, &view->channels, err);
    if (starts_with(option, "swizzle="))
        return read_numeric_option(names, option, &view->swizzle_bytes, err);

    /* The first four are in the order of EdgeMode. */
    Strings known =
        split(names->arena,
              "clamp border wrap mirror linear nearest fetch normalized unit-coordinates channels= swizzle=", ' ');
    if (!strings_contain(known, option))
        return fail(err, STATUS_BAD_INPUT, "unknown option '%s'%s", option, suggestion(names->arena, option, known));

    for (EdgeMode edge = EDGE_CLAMP; edge <= EDGE_MIRROR; edge++)
        if (equal(option, known.items[edge]))
            view->edge = edge;
    view->is_fetched |= equal(option, "fetch");
    view->is_sampled |= !equal(option, "normalized") && !equal(option, "fetch");
    view->linear_filter |= equal(option, "linear");
    view->normalized_values |= equal(option, "normalized");
    view->normalized_coordinates |= equal(option, "unit-coordinates");

    if (view->is_fetched && view->is_sampled)
        return fail(err, STATUS_BAD_INPUT,
                    "`fetch` reads by index, so it takes no filter, address mode or unit coordinates");
    return true;
}

/* Whether the buffer's shape has one axis more than the view, for the channels. */
static bool ends_in_channels(const Buffer *buffer, const Type *type, const ViewShape *view) {
    const Shape *shape = &buffer->shape;
    if (type->kind == TYPE_IMAGE)
        return shape->rank == type->count + 1;

    bool may_have_channel_axis = shape->rank > 1 && view->channels > 1 && layout_lane_width(&buffer->layout) == 1;
    return may_have_channel_axis && shape->extent[shape->rank - 1] == view->channels;
}

static bool take_extents_from_shape(const Buffer *buffer, const Type *type, ViewShape *view, uint64_t *channels,
                                    Error *err) {
    bool has_channel_axis = ends_in_channels(buffer, type, view);
    view->rank = buffer->shape.rank - has_channel_axis;
    if (has_channel_axis)
        *channels = buffer->shape.extent[view->rank];

    if (!view->rank || view->rank > COUNT(view->extent) || (type->kind == TYPE_IMAGE && view->rank != type->count))
        return fail(err, STATUS_BAD_INPUT,
                    "the dimensions of '%s' are not known; give it a shape such as [H,W], or --image-dims %s=WxH",
                    buffer->name, buffer->name);

    for (unsigned axis = 0; axis < view->rank; axis++)
        view->extent[axis] = buffer->shape.extent[view->rank - 1 - axis];
    return true;
}

static bool set_pitches(Names *names, const Buffer *buffer, ViewShape *view, Error *err) {
    uint64_t stated[3];
    unsigned stated_count;
    if (!read_extents(names, "pitches", buffer->name, stated, &stated_count, err))
        return false;

    uint64_t pitch_bytes = view->channels * scalars[view->element].size_bytes;
    for (unsigned axis = 0; axis + 1 < view->rank; axis++) {
        uint64_t packed_bytes = pitch_bytes * view->extent[axis];
        pitch_bytes = axis < stated_count ? stated[axis] : packed_bytes;
        if (pitch_bytes < packed_bytes)
            return fail(err, STATUS_BAD_INPUT,
                        "a pitch of %" PRIu64 " bytes is less than the %" PRIu64 " that it must span", pitch_bytes,
                        packed_bytes);
        view->pitch_bytes[axis] = pitch_bytes;
    }
    return true;
}

static bool lay_out(Names *names, const Buffer *buffer, const Type *type, ViewShape *view, Error *err) {
    if (!buffer->layout.is_uniform)
        return fail(err, STATUS_BAD_INPUT, "the elements of '%s' mix types", buffer->name);
    view->element = buffer->layout.leaves.items[0].scalar;
    view->normalized_values |= case_flag(names->subject, parameter_place(names, buffer->name, "normalized"), false);

    uint64_t channels = view->channels;
    if (!read_extents(names, "dimensions", buffer->name, view->extent, &view->rank, err))
        return false;
    if (!channels && !names_count_at(names, parameter_place(names, buffer->name, "channels"), &channels, err))
        return false;

    if (!view->rank && !take_extents_from_shape(buffer, type, view, &channels, err))
        return false;
    if (type->kind == TYPE_IMAGE && view->rank != type->count)
        return fail(err, STATUS_BAD_INPUT, "'%s' is an image of %zu dimensions, not %u", buffer->name, type->count,
                    view->rank);

    if (!channels)
        channels = layout_lane_width(&buffer->layout);
    if (channels > 4)
        return fail(err, STATUS_BAD_INPUT, "there are 1 to 4 channels, not %" PRIu64, channels);
    view->channels = (unsigned)channels;

    return set_pitches(names, buffer, view, err);
}

static uint64_t view_bytes(const ViewShape *view) {
    uint64_t pitch_bytes =
        view->rank > 1 ? view->pitch_bytes[view->rank - 2] : view->channels * scalars[view->element].size_bytes;
    return pitch_bytes * view->extent[view->rank - 1];
}

bool image_bytes(Names *names, const Buffer *buffer, uint64_t *size_bytes, Error *err) {
    ViewShape view = {0};
    if (!names_map_place(names, "dimensions", buffer->name))
        return true;
    if (!lay_out(names, buffer, &(Type){0}, &view, err))
        return false;

    *size_bytes = view_bytes(&view);
    return true;
}

/* The parameter's type decides, or else the value's form. */
static ViewKind kind_of(const Type *type, const Value *value) {
    ViewKind kind = VIEW_IMAGE;
    while (is_view_type(type) ? kinds[kind].type != type->kind : kinds[kind].form != value->form)
        kind++;
    return kind;
}

static bool check_parameter(const char *name, const Type *type, const Value *value, ViewKind kind, Error *err) {
    if (type->kind == TYPE_POINTER)
        return fail(err, STATUS_BAD_INPUT, "'%s' is a pointer; to point at such a value, put it in a list: [%s]", name,
                    kinds[kind].example);

    bool takes_plain_buffer = kind != VIEW_SAMPLER && kind != VIEW_TENSOR_MAP;
    if (value->form != kinds[kind].form && (!takes_plain_buffer || value_is_view(value)))
        return fail(err, STATUS_BAD_INPUT, "'%s' has type %s, so it takes a value such as %s", name, type->name,
                    kinds[kind].example);

    size_t handle_bytes = kind == VIEW_TENSOR_MAP ? 128 : 8;
    if (type->kind == TYPE_BYTES && type->size_bytes != handle_bytes)
        return fail(err, STATUS_BAD_INPUT, "'%s' has %zu bytes, which is not the size of such a value", name,
                    type->size_bytes);
    return true;
}

static bool check_image_size(const Names *names, const Buffer *buffer, const ViewShape *view, Error *err) {
    size_t size_bytes = buffer_bytes(buffer);
    if (size_bytes == view_bytes(view) || (size_bytes > view_bytes(view) && names->options->accept_oversized))
        return true;
    return fail(err, STATUS_BAD_INPUT,
                "'%s' has %zu bytes, but an image of its dimensions, with %u channel(s) of %s, has %" PRIu64,
                buffer->name, size_bytes, view->channels, scalars[view->element].c_name, view_bytes(view));
}

bool describe_view(Names *names, const char *name, const Type *type, const Value *value, Link *link, Error *err) {
    ViewShape *view = link->view_shape = NEW(names->arena, ViewShape);
    view->kind = kind_of(type, value);
    if (!check_parameter(name, type, value, view->kind, err))
        return false;

    unsigned box_rank = 0;
    Strings options = value_is_view(value) ? value->parts : (Strings){0};
    LIST_EACH (option, options)
        if (!read_option(names, *option, view, &box_rank, err))
            return false;
    if (view->kind == VIEW_SAMPLER)
        return true;

    if (!lay_out(names, link->buffer, type, view, err))
        return false;
    if (view->kind == VIEW_TENSOR_MAP && box_rank != view->rank)
        return fail(err, STATUS_BAD_INPUT, "the box has %u axes, but '%s' has %u", box_rank, link->buffer->name,
                    view->rank);
    if (view->kind == VIEW_IMAGE && !check_image_size(names, link->buffer, view, err))
        return false;

    link->view_is_written = view->kind == VIEW_IMAGE ? !type->is_const : view->kind != VIEW_TEXTURE;
    return true;
}
