/* What the CUDA hooks need of the driver beyond the table `cuda`. */
#ifndef LATHE_HOOKS_CUDA_DRIVER_H
#define LATHE_HOOKS_CUDA_DRIVER_H

#include "device/cuda/constants.h"
#include "device/cuda/driver.h"

typedef struct CuGraph *CuGraph;
typedef struct CuGraphExec *CuGraphExec;
typedef struct CuGraphNode *CuGraphNode;

#define CU_LEGACY_STREAM ((CuStream)1)
#define CU_PER_THREAD_STREAM ((CuStream)2)

typedef struct {
    CuFunction function;
    unsigned grid[3], block[3], shared_bytes;
    void **arguments, **extra;
    CuFunction kernel; /* there only if `function` is NULL */
    CuContext context;
} CuKernelNode;

typedef struct {
    CuAddress to;
    size_t pitch_bytes;
    unsigned value, element_bytes;
    size_t width, rows;
} CuMemsetNode;

typedef struct {
    void (*function)(void *data);
    void *data;
} CuHostNode;

/* X(name, suffix of the symbol, parameters) */
/* clang-format off */
#define EACH_HOOK_FUNCTION(X) \
    X(CtxGetCurrent, "", (CuContext *context)) \
    X(CtxGetDevice, "", (int *device)) \
    X(KernelGetFunction, "", (CuFunction *function, CuFunction kernel)) \
    X(FuncGetModule, "", (CuModule *module, CuFunction function)) \
    X(FuncGetName, "", (const char **symbol, CuFunction function)) \
    X(KernelGetName, "", (const char **symbol, CuFunction kernel)) \
    X(StreamIsCapturing, "", (CuStream stream, int *status)) \
    X(StreamGetFlags, "", (CuStream stream, unsigned *flags)) \
    X(MemGetAddressRange, "_v2", (CuAddress *start, size_t *size_bytes, CuAddress address)) \
    X(MemcpyDtoH, "_v2", (void *to, CuAddress from, size_t size_bytes)) \
    X(Memcpy3D, "_v2", (const CuCopy3D *copy)) \
    X(MemHostRegister, "_v2", (void *bytes, size_t size_bytes, unsigned flags)) \
    X(MemHostUnregister, "", (void *bytes)) \
    X(Array3DGetDescriptor, "_v2", (CuArrayShape *shape, CuArray array)) \
    X(TexObjectGetResourceDesc, "", (CuResource *resource, uint64_t object)) \
    X(TexObjectGetTextureDesc, "", (CuSampling *sampling, uint64_t object)) \
    X(SurfObjectGetResourceDesc, "", (CuResource *resource, uint64_t object))

/* A driver may lack these. All but the first three are called only for an application that has used a counterpart. */
#define EACH_OPTIONAL_FUNCTION(X) \
    X(CtxRecordEvent, "", (CuContext context, CuEvent event)) \
    X(EventQuery, "", (CuEvent event)) \
    X(DevicePrimaryCtxGetState, "", (int device, unsigned *flags, int *is_active)) \
    X(LibraryGetKernel, "", (CuFunction *kernel, const void *library, const char *symbol)) \
    X(LibraryGetModule, "", (CuModule *module, const void *library)) \
    X(GraphCreate, "", (CuGraph *graph, unsigned flags)) \
    X(GraphClone, "", (CuGraph *clone, CuGraph graph)) \
    X(GraphDestroy, "", (CuGraph graph)) \
    X(GraphGetNodes, "", (CuGraph graph, CuGraphNode *nodes, size_t *count)) \
    X(GraphGetEdges, "_v2", (CuGraph graph, CuGraphNode *from, CuGraphNode *to, uint64_t *data, size_t *count)) \
    X(GraphAddDependencies, "", (CuGraph graph, const CuGraphNode *from, const CuGraphNode *to, size_t count)) \
    X(GraphDestroyNode, "", (CuGraphNode node)) \
    X(GraphNodeGetType, "", (CuGraphNode node, int *type)) \
    X(GraphNodeFindInClone, "", (CuGraphNode *found, CuGraphNode node, CuGraph clone)) \
    X(GraphKernelNodeGetParams, "_v2", (CuGraphNode node, CuKernelNode *parameters)) \
    X(GraphKernelNodeSetParams, "_v2", (CuGraphNode node, const CuKernelNode *parameters)) \
    X(GraphKernelNodeGetAttribute, "", (CuGraphNode node, int id, void *value)) \
    X(GraphMemcpyNodeGetParams, "", (CuGraphNode node, CuCopy3D *copy)) \
    X(GraphMemsetNodeGetParams, "", (CuGraphNode node, CuMemsetNode *parameters)) \
    X(GraphHostNodeGetParams, "", (CuGraphNode node, CuHostNode *parameters)) \
    X(GraphChildGraphNodeGetGraph, "", (CuGraphNode node, CuGraph *graph)) \
    X(GraphEventRecordNodeGetEvent, "", (CuGraphNode node, CuEvent *event)) \
    X(GraphEventWaitNodeGetEvent, "", (CuGraphNode node, CuEvent *event)) \
    X(GraphInstantiateWithFlags, "", (CuGraphExec *exec, CuGraph graph, uint64_t flags)) \
    X(GraphExecGetFlags, "", (CuGraphExec exec, uint64_t *flags)) \
    X(GraphExecDestroy, "", (CuGraphExec exec)) \
    X(GraphLaunch, "", (CuGraphExec exec, CuStream stream)) \
    X(StreamBeginCaptureToGraph, "", (CuStream stream, CuGraph graph, const CuGraphNode *after, const void *data, \
                                      size_t count, int mode)) \
    X(StreamGetCaptureInfo, "_v2", (CuStream stream, int *status, uint64_t *id, CuGraph *graph, \
                                    const CuGraphNode **latest, size_t *count)) \
    X(StreamEndCapture, "", (CuStream stream, CuGraph *graph)) \
    X(ThreadExchangeStreamCaptureMode, "", (int *mode)) \
    X(LaunchHostFunc, "", (CuStream stream, void (*function)(void *data), void *data)) \
    X(MemsetD2D8Async, "", (CuAddress to, size_t pitch, unsigned char value, size_t width, size_t rows, CuStream stream)) \
    X(MemsetD2D16Async, "", (CuAddress to, size_t pitch, unsigned short value, size_t width, size_t rows, CuStream stream))
/* clang-format on */

typedef struct {
#define MEMBER(name, suffix, parameters) CuResult(*name) parameters;
    EACH_HOOK_FUNCTION(MEMBER)
    EACH_OPTIONAL_FUNCTION(MEMBER)
#undef MEMBER
} HookDriver;

extern HookDriver driver;

/* Both tables are filled once this is true. The first failure is noted in the ledger. */
bool cuda_has_driver(void);

/* While this is above 0, the thread's calls of the driver are the hooks' own, and are not watched. */
extern _Thread_local unsigned own_call_depth;
/* How many of the application's streams are being captured into graphs. Waiting for the device would spoil those. */
extern _Atomic int stream_capture_count;

/* While any stream is being captured, a thread may allocate and load only if it says that it means to. Returns the mode
 * to go back to. */
int cuda_relax_capture(int mode);

#endif
