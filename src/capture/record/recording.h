/* Launches, copies and fills on their way to being a case. Memory is saved when a step first reaches it, before that
 * step runs, and again at the end. The case grows in a numbered folder inside the run's hidden one, and the command
 * gives it its name, so a crash or a full disk leaves no half case. */
#ifndef LATHE_CAPTURE_RECORD_RECORDING_H
#define LATHE_CAPTURE_RECORD_RECORDING_H

#include "base/map.h"
#include "capture/app.h"
#include "capture/record/order.h"
#include "case/case.h"

typedef enum {
    REGION_ARGUMENT, /* an argument points at its start, and its name is that argument's position */
    REGION_MEMBER,   /* a pointer inside a struct argument points at its start */
    REGION_OTHER,
    REGION_VARIABLE,
    REGION_UPLOAD,   /* what the host sends */
    REGION_DOWNLOAD, /* what the host receives */
} RegionKind;

typedef struct Region Region;
typedef bool (*ImageReader)(const AppQueue *queue, const Region *region, size_t offset_bytes, char *bytes,
                            size_t size_bytes, Error *err);

/* Memory that a step can reach, which becomes one buffer. */
struct Region {
    RegionKind kind;
    const char *name;
    Allocation memory;
    Allocation whole;  /* the allocation that it is a part of */
    uint64_t position; /* of the first pointer to it: the argument in the upper half, and the byte in the lower */
    /* For texels, which lie in an image rather than at a place. */
    void *image;
    ImageReader read_image;

    Hash before_hash;
    const char *before, *after; /* its values in the case, once they are saved */
    bool has_changed, is_transferred;
    bool is_withdrawn; /* it turned out to be variables */
    const AppVariable *variable;
    bool may_be_implied; /* a case need not list the variable while it has its initial value */
    bool is_namesake;    /* of an earlier module's variable, so a case cannot list it */
    json_t *tensor;      /* what a framework says of it, or NULL */
};

typedef struct {
    const char *file;
    AppCode code;
} RecordedModule;

struct Recording {
    Arena arena;
    Candidate *candidate;
    uint32_t number;
    const char *directory;
    bool is_sequence;
    AppQueue queue; /* of the latest step */

    Case subject;
    json_t *steps; /* of a sequence */
    size_t launch_count;
    StepOrder order;
    LIST(Region *) regions;
    uint64_t total_bytes;
    LIST(Allocation) pointed_to; /* by pointers that are stored in memory */
    LIST(RecordedModule *) modules;
    Map module_by_kernel, varying_names;

    char *chunks; /* host memory that regions are read through, made when first needed */
    bool chunks_are_pinned;
    Error err; /* why the recording failed */
};

/* Never NULL. Every recording ends in recording_finish, recording_fail or recording_discard, which free it. */
Recording *recording_begin(Candidate *candidate, bool is_sequence);
/* Leaves `recording->err` with the candidate. */
void recording_fail(Recording *recording);
void recording_discard(Recording *recording);
/* Frees it, and keeps its folder. */
void recording_free(Recording *recording);

/* Waits for the work on the device of the latest step. Gives up in the end, since that work may itself be waiting for
 * the application, which cannot go on meanwhile. */
bool recording_wait(Recording *recording);
/* The application has queued a host function, or a wait for a value in memory. */
void recording_note_wait_for_host(void);

Region *recording_add_region(Recording *recording, Region region);
/* Something that a replay may not reproduce. It is kept in the case, and shown. */
void recording_warn(Recording *recording, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
