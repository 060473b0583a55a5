/* One launch on its way to being a case. It grows in a hidden folder, which gets its name once all is written, so a
 * crash or a full disk leaves no half case. A hook describes the launch and its memory, and says when it has run. */
#ifndef LATHE_CAPTURE_RECORDING_H
#define LATHE_CAPTURE_RECORDING_H

#include "capture/ledger.h"
#include "case/case.h"
#include "device/device.h"

typedef enum { REGION_ARGUMENT, REGION_OTHER, REGION_VARIABLE } RegionKind;

/* Memory that the launch can reach, which becomes one buffer. */
typedef struct {
    RegionKind kind;
    const char *name;
    uint64_t address; /* 0 on OpenCL */
    size_t size_bytes;
    void *handle; /* the hook's own */
    Hash before;
} Region;

typedef struct Recording Recording;

/* `read` and `find_allocation` may be called from several threads. */
typedef struct {
    void *context;
    bool (*read)(void *context, const Region *region, size_t offset_bytes, void *bytes, size_t size_bytes, Error *err);
    /* The allocation that holds an address. NULL on OpenCL. */
    bool (*find_allocation)(void *context, uint64_t address, uint64_t *start, size_t *size_bytes);
    /* Optional: makes host memory faster to read into, and says whether it did. */
    bool (*pin)(void *context, void *bytes, size_t size_bytes);
    void (*unpin)(void *context, void *bytes);
} MemoryAccess;

struct Recording {
    Arena arena;
    const KernelTally *kernel;
    uint64_t launch;
    const char *name;      /* the kernel's, readable */
    const char *directory; /* the hidden one */
    MemoryAccess memory;
    Case subject;
    LIST(Region) regions;
    char *chunks; /* host memory that regions are read through, made when first needed */
    bool chunks_are_pinned;
    Error err; /* why the recording failed */
};

/* Never NULL. Every recording ends in recording_end. */
Recording *recording_begin(const KernelTally *kernel, uint64_t launch, MemoryAccess memory);
bool recording_add_file(Recording *recording, const char *name, Bytes contents);
/* `kernel` is what picks the launch's kernel in that file. */
bool recording_add_code(Recording *recording, const char *file_name, Bytes code, const char *kernel);
/* Copies the headers that a source includes from the folders among its options, and sets the other options. */
bool recording_add_options(Recording *recording, const char *source_name, Strings options);
void recording_set_shape(Recording *recording, const LaunchShape *shape);
void recording_set_argument(Recording *recording, size_t index, const char *value);
const char *recording_hex(Recording *recording, const void *bytes, size_t size_bytes); /* "bytes:..." */
/* Something that a replay may not reproduce. It is shown, and kept in the case. */
void recording_warn(Recording *recording, const char *format, ...) PRINTF_LIKE(2, 3);
bool recording_check_size(Recording *recording, uint64_t size_bytes);
/* Once all earlier work has ended. */
bool recording_save_before(Recording *recording);
/* Once the launch has ended, or with `ok` false after any failure. Frees the recording. */
void recording_end(Recording *recording, bool ok);

/* reach.c: finds the allocations that arguments and the variables among the regions lead to, directly or through
 * stored pointers, and sets the arguments. */
bool recording_follow_arguments(Recording *recording, const KernelArg *args, size_t count);

/* snapshot.c */
bool region_hash(Recording *recording, const Region *region, Hash *hash);
/* Puts the region's bytes in the folder, unless equal ones are there, and returns the file's name. */
const char *region_save(Recording *recording, const Region *region, Hash hash);
/* Calls `visit` on each chunk of the region, from several threads. */
typedef void (*ChunkVisitor)(void *context, size_t index, const char *bytes, size_t size_bytes);
bool region_visit(Recording *recording, const Region *region, ChunkVisitor visit, void *context);

/* The hidden folders in which recordings grow and share their buffers. */
#define PARTIAL_PREFIX ".lathe-partial-"

#endif
