/* How arrays travel between the library and Python; lathe/_serving/transfer.py is the other side.
 *
 * An array on the host travels as a .npy file. One on a CUDA device never leaves it: the library lends its own memory,
 * and Python copies into or out of that. */
#ifndef LATHE_PLAN_PYTHON_PYTHON_TRANSFER_H
#define LATHE_PLAN_PYTHON_PYTHON_TRANSFER_H

#include "base/json.h"
#include "plan/array_values.h"

#define MOST_PYTHON_ARRAY_BYTES ((size_t)16 << 30)
enum { NO_CUDA_DEVICE = -1 };

/* The number of the CUDA device that holds the span, or NO_CUDA_DEVICE. */
int cuda_number_of(MemorySpan span);
/* Whether the reply came from this very process. */
bool is_from_this_process(const json_t *reply);

/* Memory that Python may use until it replies: by its address, by a CUDA handle, or else as a copy in shared memory. */
typedef struct {
    json_t *description;
    MemorySpan whole;
    char *copy; /* or NULL */
} Loan;

/* Lends `part`, which lies in `whole`. The device's work must be finished before Python is asked. */
bool loan_begin(Arena *scratch, bool is_to_this_process, MemorySpan whole, MemorySpan part, Loan *loan, Error *err);
/* Takes back what Python has written. */
bool loan_end(const Loan *loan, Error *err);

/* Describes a buffer by one of a reply's arrays. `path` is that of the Python file. */
bool describe_python_array(Arena *arena, const char *path, const json_t *reply, const json_t *array, TypeRule rule,
                           Buffer *buffer, Error *err);

/* Python's reply to "wants": the buffers that it takes, and the form of each. */
typedef struct {
    const json_t *forms;
    const char *folder;
    bool is_to_this_process;
} Handover;

/* A row for each buffer, without its contents. */
json_t *describe_buffers(Arena *scratch, Buffers buffers);
Handover handover_of(const json_t *request, const json_t *reply);
bool is_wanted(const Handover *handover, const Buffer *buffer);
bool wants_device(const Handover *handover, const Buffer *buffer);
/* The buffer's name, type and shape as Python wants them. */
Buffer form_of_buffer(Arena *scratch, const Handover *handover, const Buffer *buffer, bool in_double);
/* Adds the contents of a buffer of that form to its row. */
bool hand_over(Arena *scratch, const Handover *handover, const Buffer *form, MemorySpan contents, json_t *row,
               Error *err);
/* Memory that is released with the arena. */
bool scratch_span(Arena *scratch, DeviceState *device_state, size_t size_bytes, MemorySpan *span, Error *err);

#endif
