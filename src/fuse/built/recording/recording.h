/* The launches of one process of a running application, as the planner reads them. */
#ifndef LATHE_FUSE_BUILT_RECORDING_RECORDING_H
#define LATHE_FUSE_BUILT_RECORDING_RECORDING_H

#include "base/map.h"
#include "device/device.h"
#include "ptx/ptx.h"

typedef struct RecordedAllocation RecordedAllocation;

typedef struct {
    size_t at_bytes;
    RecordedAllocation *allocation;
} RecordedPointer;

typedef LIST(RecordedPointer) RecordedPointers;

struct RecordedAllocation {
    size_t number; /* in the order of their first use */
    uint64_t start;
    size_t size_bytes;
    bool is_private, is_undisturbed; /* as in TracedPointer */
    /* Of a small one: its latest contents, the pointers among them, and which bytes were seen to change. */
    const char *contents;
    RecordedPointers pointers;
    bool *changes;
};

typedef struct {
    const char *symbol;
    RecordedAllocation *allocation;
} RecordedVariable;

typedef struct {
    size_t at_bytes, size_bytes; /* among a launch's `arguments` */
} RecordedParameter;

typedef struct {
    const char *symbol, *code_hash;
    const char *name; /* short enough for a report */
    LIST(RecordedParameter) parameters;
    size_t argument_bytes;
    LIST(RecordedVariable) variables;

    const PtxModule *module;
    const PtxFunction *function; /* NULL where there is no PTX */
    bool is_transfer;
    bool is_in_library; /* of NVIDIA's, whose kernels stay as they are */
} RecordedKernel;

/* The bytes of its arguments that the kernel never reads are zeros here. They are often padding. */
typedef struct {
    const RecordedKernel *kernel;
    LaunchShape shape;
    const char *arguments;
    RecordedPointers pointers;
    double host_seconds; /* since the launch before */
    bool follows_barrier, is_followed_by_wait, is_on_only_queue;
} RecordedLaunch;

typedef struct {
    DeviceInfo device;
    Strings files; /* the program, and then its libraries */
    LIST(RecordedKernel *) kernels;
    LIST(RecordedLaunch) launches;
    bool was_cut_short;
} ProgramRecording;

bool program_recording_read(Arena *arena, const char *path, ProgramRecording *recording, Error *err);
/* NULL if there is none at that offset. */
RecordedAllocation *recorded_pointer_at(RecordedPointers pointers, size_t at_bytes);

#endif
