#include "plan/python/python_outputs.h"

#include "base/scratch.h"
#include "memory/elements.h"
#include "plan/python/python_process.h"
#include "plan/python/python_transfer.h"

static bool hand_over_output(Arena *scratch, const Handover *handover, const Buffer *buffer, MemorySpan contents,
                             json_t *row, Error *err) {
    Buffer form = form_of_buffer(scratch, handover, buffer, false);
    if (buffer_bytes(&form) == buffer_bytes(buffer))
        return hand_over(scratch, handover, &form, contents, row, err);

    MemorySpan widened;
    if (!scratch_span(scratch, contents.device_state->host, buffer_bytes(&form), &widened, err))
        return false;
    if (!elements_convert(widened, SCALAR_F32, contents, buffer->layout.leaves.items[0].scalar, err))
        return false;
    return hand_over(scratch, handover, &form, widened, row, err);
}

static bool deliver(Arena *scratch, const Plan *plan, MemorySpan (*contents_of)(const Buffer *buffer), Error *err) {
    const char *folder = temporary_directory(scratch, err);
    if (!folder)
        return false;

    json_t *reply, *rows = describe_buffers(scratch, plan->buffers);
    json_t *request = json_keep(
        scratch, json_pack("{ss so so so so}", "ask", "wants", "file", json_text(plan->receiver.path), "function",
                           json_text(plan->receiver.function), "folder", json_text(folder), "buffers", rows));
    if (!python_ask(scratch, request, &reply, err))
        return false;

    Handover handover = handover_of(request, reply);
    for (size_t i = 0; i < plan->buffers.count; i++) {
        const Buffer *buffer = plan->buffers.items[i];
        if (is_wanted(&handover, buffer) &&
            !hand_over_output(scratch, &handover, buffer, contents_of(buffer), json_array_get(rows, i), err))
            return false;
    }

    json_object_set_new(request, "ask", json_string("outputs"));
    return python_ask(scratch, request, &reply, err);
}

bool python_deliver(const Plan *plan, MemorySpan (*contents_of)(const Buffer *buffer), Error *err) {
    Arena scratch = {0};
    bool ok = deliver(&scratch, plan, contents_of, err);
    arena_free(&scratch);
    return ok || error_context(err, "the outputs");
}
