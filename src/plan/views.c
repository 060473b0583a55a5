/* Images, samplers, textures, surfaces and tensor maps, from their options and the buffer that they look at. */
#include <inttypes.h>
#include <string.h>

#include "plan/pack.h"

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

/* Reads WxH[xD] from a map of the case. */
static bool read_extents(Names *names, const char *map, const char *name, uint64_t values[3], unsigned *count,
                         Error *err) {
    const char *place = names_map_place(names, map, name);
    Strings parts = place ? split(names->arena, case_text(names->subject, place), 'x') : (Strings){0};
    bool ok = parts.count <= 3 || fail(err, STATUS_BAD_INPUT, "expected at most three numbers, separated by x");
    for (size_t i = 0; ok && i < parts.count; i++)
        ok = names_count(names, parts.items[i], &values[i], err) &&
             ((values[i] && values[i] <= UINT32_MAX) ||
              fail(err, STATUS_BAD_INPUT, "%s is out of range", parts.items[i]));
    *count = (unsigned)parts.count;
    return ok || case_blame(names->subject, place, err);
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

static bool read_option(Names *names, const char *option, ViewShape *view, unsigned *box_rank, Error *err) {
    Strings known =
        split(names->arena,
              "clamp border wrap mirror linear nearest fetch normalized unit-coordinates channels= swizzle=", ' ');
    bool is_channels = starts_with(option, "channels=");
    uint64_t number;
    if (option[0] == '[' && view->kind == VIEW_TENSOR_MAP)
        return read_box(names, option, view, box_rank, err);
    if (is_channels || starts_with(option, "swizzle=")) {
        if (!names_count(names, strchr(option, '=') + 1, &number, err))
            return false;
        *(is_channels ? &view->channels : &view->swizzle_bytes) = (uint32_t)MIN(number, UINT32_MAX);
        return true;
    }
    for (EdgeMode edge = EDGE_CLAMP; edge <= EDGE_MIRROR; edge++)
        view->edge = equal(option, known.items[edge]) ? edge : view->edge;
    view->is_fetched |= equal(option, "fetch");
    view->is_sampled |= !equal(option, "normalized") && !equal(option, "fetch");
    view->linear_filter |= equal(option, "linear");
    view->normalized_values |= equal(option, "normalized");
    view->normalized_coordinates |= equal(option, "unit-coordinates");
    if (!strings_contain(known, option))
        return fail(err, STATUS_BAD_INPUT, "unknown option '%s'%s", option, suggestion(names->arena, option, known));
    return !(view->is_fetched && view->is_sampled) ||
           fail(err, STATUS_BAD_INPUT,
                "`fetch` reads by index, so it takes no filter, address mode or unit coordinates");
}

/* Whether the buffer's shape has one axis more than the view, for the channels. */
static bool ends_in_channels(const Buffer *buffer, const Type *type, const ViewShape *view) {
    const Shape *shape = &buffer->shape;
    return type->kind == TYPE_IMAGE
               ? shape->rank == type->count + 1
               : shape->rank > 1 && view->channels > 1 && shape->extent[shape->rank - 1] == view->channels &&
                     layout_lane_width(&buffer->layout) == 1;
}

static bool lay_out(Names *names, const Buffer *buffer, const Type *type, ViewShape *view, Error *err) {
    uint64_t channels = view->channels, pitches[3];
    unsigned pitch_count;
    if (!buffer->layout.is_uniform)
        return fail(err, STATUS_BAD_INPUT, "the elements of '%s' mix types", buffer->name);
    view->element = buffer->layout.leaves.items[0].scalar;
    view->normalized_values |= case_flag(names->subject, parameter_place(names, buffer->name, "normalized"), false);
    if (!read_extents(names, "dimensions", buffer->name, view->extent, &view->rank, err) ||
        !read_extents(names, "pitches", buffer->name, pitches, &pitch_count, err) ||
        (!channels && !names_count_at(names, parameter_place(names, buffer->name, "channels"), &channels, err)))
        return false;
    if (!view->rank) {
        bool has_channel_axis = ends_in_channels(buffer, type, view);
        view->rank = buffer->shape.rank - has_channel_axis;
        channels = has_channel_axis ? buffer->shape.extent[view->rank] : channels;
        if (!view->rank || view->rank > COUNT(view->extent) || (type->kind == TYPE_IMAGE && view->rank != type->count))
            return fail(err, STATUS_BAD_INPUT,
                        "the dimensions of '%s' are not known; give it a shape such as [H,W], or --image-dims %s=WxH",
                        buffer->name, buffer->name);
        for (unsigned axis = 0; axis < view->rank; axis++)
            view->extent[axis] = buffer->shape.extent[view->rank - 1 - axis];
    } else if (type->kind == TYPE_IMAGE && view->rank != type->count) {
        return fail(err, STATUS_BAD_INPUT, "'%s' is an image of %zu dimensions, not %u", buffer->name, type->count,
                    view->rank);
    }
    channels = channels ? channels : layout_lane_width(&buffer->layout);
    if (channels > 4)
        return fail(err, STATUS_BAD_INPUT, "there are 1 to 4 channels, not %" PRIu64, channels);
    view->channels = (unsigned)channels;
    uint64_t pitch_bytes = channels * scalars[view->element].size_bytes;
    for (unsigned axis = 0; axis + 1 < view->rank; axis++) {
        uint64_t packed_bytes = pitch_bytes * view->extent[axis];
        view->pitch_bytes[axis] = pitch_bytes = axis < pitch_count ? pitches[axis] : packed_bytes;
        if (pitch_bytes < packed_bytes)
            return fail(err, STATUS_BAD_INPUT,
                        "a pitch of %" PRIu64 " bytes is less than the %" PRIu64 " that it must span", pitch_bytes,
                        packed_bytes);
    }
    return true;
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

bool describe_view(Names *names, const char *name, const Type *type, const Value *value, Link *link, Error *err) {
    ViewShape *view = link->view_shape = NEW(names->arena, ViewShape);
    while (is_view_type(type) ? kinds[view->kind].type != type->kind : kinds[view->kind].form != value->form)
        view->kind++;
    bool has_own_form = value->form == kinds[view->kind].form,
         needs_own_form = view->kind == VIEW_SAMPLER || view->kind == VIEW_TENSOR_MAP;
    if (type->kind == TYPE_POINTER)
        return fail(err, STATUS_BAD_INPUT, "'%s' is a pointer; to point at such a value, put it in a list: [%s]", name,
                    kinds[view->kind].example);
    if (!has_own_form && (needs_own_form || value->form >= FORM_IMAGE))
        return fail(err, STATUS_BAD_INPUT, "'%s' has type %s, so it takes a value such as %s", name, type->name,
                    kinds[view->kind].example);
    if (type->kind == TYPE_BYTES && type->size_bytes != (view->kind == VIEW_TENSOR_MAP ? 128 : 8))
        return fail(err, STATUS_BAD_INPUT, "'%s' has %zu bytes, which is not the size of such a value", name,
                    type->size_bytes);
    unsigned box_rank = 0;
    for (size_t i = 0; has_own_form && i < value->parts.count; i++)
        if (!read_option(names, value->parts.items[i], view, &box_rank, err))
            return false;
    if (view->kind == VIEW_SAMPLER)
        return true;
    if (!lay_out(names, link->buffer, type, view, err))
        return false;
    if (view->kind == VIEW_TENSOR_MAP && box_rank != view->rank)
        return fail(err, STATUS_BAD_INPUT, "the box has %u axes, but '%s' has %u", box_rank, link->buffer->name,
                    view->rank);
    size_t size_bytes = buffer_bytes(link->buffer);
    if (view->kind == VIEW_IMAGE && size_bytes != view_bytes(view) &&
        !(size_bytes > view_bytes(view) && names->options->accept_oversized))
        return fail(err, STATUS_BAD_INPUT,
                    "'%s' has %zu bytes, but an image of its dimensions, with %u channel(s) of %s, has %" PRIu64,
                    link->buffer->name, size_bytes, view->channels, scalars[view->element].c_name, view_bytes(view));
    link->view_is_written = view->kind == VIEW_IMAGE ? !type->is_const : view->kind != VIEW_TEXTURE;
    return true;
}
