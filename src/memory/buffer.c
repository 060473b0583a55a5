#include "memory/buffer.h"

#include <inttypes.h>
#include <string.h>

#include "memory/elements.h"

/* A module's variable lies in the module's own memory. */
static bool borrow_variable(Buffer *buffer, DeviceState *device_state, Error *err) {
    Allocation *allocation = buffer->allocation = pool_borrow(device_state, buffer->variable);
    allocation->data.size_bytes = buffer_bytes(buffer);
    return buffer->source.kind != SOURCE_MODULE || span_snapshot(&allocation->initial, allocation->data, err);
}

bool buffer_allocate(Buffer *buffer, DeviceState *device_state, bool guarded, Error *err) {
    buffer->stand_in = buffer;
    if (buffer->symbol)
        return borrow_variable(buffer, device_state, err);

    size_t guard_bytes = guarded ? GUARD_BYTES : 0;
    uint64_t address = is_host_memory(device_state) ? 0 : buffer->address;
    buffer->allocation = pool_take(device_state, buffer->key, buffer_bytes(buffer), guard_bytes, address, err);
    return buffer->allocation || error_context(err, "%s", buffer->name);
}

void buffer_forget_contents(Buffer *buffer) {
    Allocation *allocation = buffer->allocation;
    if (!allocation || buffer->source.kind == SOURCE_MODULE)
        return;

    allocation->holds_initial = false;
    allocation->has_checksum = false;
    span_release(&allocation->initial);
}

void buffer_set_drawn(Buffer *buffer, DrawnValues drawn) {
    ShuffleOrder now = drawn.order, before = buffer->drawn.order;
    if (drawn.works != buffer->drawn.works || now.shuffle != before.shuffle || now.seed != before.seed)
        buffer_forget_contents(buffer);
    buffer->drawn = drawn;
}

void buffer_release(Buffer *buffer) {
    /* The allocation may serve a later case, which must not find a draw's values in it. */
    buffer_set_drawn(buffer, (DrawnValues){0});
    if (buffer->allocation)
        pool_return(buffer->allocation);
    buffer->allocation = NULL;

    span_release(&buffer->first);
    span_release(&buffer->mask);
}

static bool has_byte_values(const Buffer *buffer) {
    const Layout *layout = &buffer->layout;
    if (layout->element_bytes % 2)
        return true;
    return layout->is_uniform && layout_lane(layout, 0).size == 1;
}

/* Repeated, each pattern of the first set is a NaN in every float format, and each of the second is a small number. */
uint16_t buffer_poison(const Buffer *buffer, PatternSet set) {
    if (has_byte_values(buffer))
        return set == PATTERN_FINITE ? 0x4242 : 0x7F7F;
    return set == PATTERN_FINITE ? 0x4049 : 0x7FFA;
}

/* Guards differ between buffers, or copying one past its end into another would go unseen. */
static uint16_t guard_pattern(const Buffer *buffer, PatternSet set) {
    unsigned twist = buffer->number % 15;
    if (set >= PATTERN_HUGE && layout_is_real(&buffer->layout) && !has_byte_values(buffer))
        return (uint16_t)((set == PATTERN_HUGE ? 0x7140 : 0xF140) + twist);
    if (!has_byte_values(buffer))
        return (uint16_t)(set == PATTERN_FINITE ? 0x4120 + twist : 0xFFF0 + twist);

    unsigned byte = 0xA0 + twist;
    if (set == PATTERN_FINITE)
        byte = 0x30 + twist;
    else if (layout_has_floats(&buffer->layout))
        byte = 0xFF;
    return (uint16_t)(byte * 0x101);
}

MemorySpan buffer_guard(const Buffer *buffer, int side) {
    const Allocation *allocation = buffer->allocation;
    return span_part(allocation->whole, side ? allocation->guard_bytes + allocation->data.size_bytes : 0,
                     allocation->guard_bytes);
}

static bool load_initial(Buffer *buffer, Error *err) {
    Allocation *allocation = buffer->allocation;
    if (allocation->holds_initial)
        return true;

    allocation->holds_initial = allocation->initial.device_state ? span_copy(allocation->data, allocation->initial, err)
                                                                 : buffer_load(buffer, allocation->data, err);
    return allocation->holds_initial;
}

static bool restore_data(Buffer *buffer, bool again, Error *err) {
    Allocation *allocation = buffer->allocation;
    if (!load_initial(buffer, err))
        return false;
    if (buffer->source.kind == SOURCE_SAVED || (buffer->is_writable ? !again : buffer->is_trusted))
        return true;

    bool needs_copy = buffer->is_writable && !allocation->initial.device_state;
    if (needs_copy && !span_snapshot(&allocation->initial, allocation->data, err))
        return false;

    if (!allocation->has_checksum)
        allocation->has_checksum = elements_checksum(allocation->data, &allocation->checksum, err);
    return allocation->has_checksum;
}

bool buffer_restore(Buffer *buffer, Patterns patterns, bool again, Error *err) {
    Allocation *allocation = buffer->allocation;
    buffer->stand_in = buffer;
    for (int side = 0; side < 2; side++) {
        uint16_t pattern = guard_pattern(buffer, patterns.guards[side]);
        if (allocation->guard_patterns[side] != pattern && !span_fill(buffer_guard(buffer, side), pattern, err))
            return false;
        allocation->guard_patterns[side] = pattern;
    }

    if (buffer->source.kind != SOURCE_NONE)
        return restore_data(buffer, again, err) || error_context(err, "%s", buffer->name);
    if (buffer->drawn.works)
        return buffer_load(buffer, allocation->data, err);
    return span_fill(allocation->data, buffer->is_poisoned ? buffer_poison(buffer, patterns.poison) : 0, err);
}

bool buffer_is_as_first_launch(const Buffer *buffer, bool *is_same, Error *err) {
    uint64_t now, then;
    *is_same = false;
    if (!buffer->first.device_state)
        return true;
    if (!elements_checksum(buffer->allocation->data, &now, err) || !elements_checksum(buffer->first, &then, err))
        return false;

    *is_same = now == then;
    return true;
}

void packed_link(Packed *packed) {
    LIST_EACH (link, packed->links) {
        if (link->view && link->view->arg.kind == ARG_BYTES) {
            size_t size_bytes = link->view_shape->kind == VIEW_TENSOR_MAP ? 128 : sizeof(uint64_t);
            memcpy(packed->bytes + link->at_bytes, link->view->arg.bytes, size_bytes);
        } else if (!link->view_shape) {
            const MemorySpan *data = &link->buffer->stand_in->allocation->data;
            uint64_t address = data->memory.address + data->offset_bytes + link->offset_bytes;
            memcpy(packed->bytes + link->at_bytes, &address, sizeof address);
        }
    }
}

Shape buffer_value_shape(const Buffer *buffer) {
    Shape shape = buffer->shape;
    size_t width = layout_lane_width(&buffer->layout);
    if (width > 1 && shape.rank < MOST_AXES)
        shape.extent[shape.rank++] = width;
    else
        shape.extent[shape.rank - 1] *= width;
    return shape;
}

const char *buffer_value_name(Arena *arena, const Buffer *buffer, size_t lane, uint64_t value_index) {
    const Layout *layout = &buffer->layout;
    uint64_t width = layout_lane_width(layout), rest = value_index / width;
    const char *indices = "";
    for (unsigned axis = buffer->shape.rank; axis-- > 1; rest /= buffer->shape.extent[axis])
        indices = arena_format(arena, ",%" PRIu64 "%s", rest % buffer->shape.extent[axis], indices);

    size_t leaf = layout->is_uniform ? value_index % width % layout->leaves.count : lane;
    return arena_format(arena, "%s[%" PRIu64 "%s]%s", buffer->name, rest, indices, layout->leaves.items[leaf].member);
}
