/* What an application writes while `lathe fuse` records it: one file for each process, which lasts only as long as that
 * command. It is a list of records, and may end in the middle of one. */
#ifndef LATHE_FUSE_BUILT_FORMAT_TRACE_H
#define LATHE_FUSE_BUILT_FORMAT_TRACE_H

#include "device/device.h"

#define TRACE_EXTENSION ".trace"

/* The contents of allocations up to this size are recorded, since they may hold pointers and sizes. */
enum { MOST_TABLE_BYTES = 8192, MOST_TABLE_DEPTH = 3 };

typedef enum {
    TRACE_DEVICE,   /* a DeviceInfo */
    TRACE_FILE,     /* the path of the program, and then of each library that it has loaded */
    TRACE_PTX,      /* the text of a module, where the application hands that to the driver */
    TRACE_KERNEL,   /* JSON: `symbol`, `code_hash`, `parameters`, `variables`, and the number of its `ptx` if known */
    TRACE_LAUNCH,   /* a TracedLaunch, its pointers, and its arguments, each padded to 8 bytes */
    TRACE_CONTENTS, /* a TracedContents, its pointers, and its bytes */
    TRACE_WAIT,     /* a TracedPointer, for the bytes that were then copied to or from the host, if any */
} TraceRecordKind;

/* Each record is followed by a NUL, and padded to 8 bytes. */
typedef struct {
    uint32_t kind, size_bytes;
} TraceRecordHeader;

typedef struct {
    uint64_t start, size_bytes; /* of the allocation that it points into */
    uint32_t at_bytes;
    bool is_private;     /* only this process's calls of the driver can reach that memory */
    bool is_undisturbed; /* only queued work can write to it while a kernel runs */
} TracedPointer;

typedef struct {
    LaunchShape shape;
    uint32_t kernel, pointer_count;
    float host_seconds;   /* since the launch before */
    bool follows_barrier; /* a call that held launches cannot pass, or a launch on another queue */
    bool is_on_only_queue;
} TracedLaunch;

typedef struct {
    uint64_t start, size_bytes, pointer_count;
} TracedContents;

#endif
