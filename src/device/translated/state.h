/* What the files of translated_backend share. */
#ifndef LATHE_DEVICE_TRANSLATED_STATE_H
#define LATHE_DEVICE_TRANSLATED_STATE_H

#include "base/map.h"
#include "device/translated/address_space.h"
#include "device/translated/tracing.h"
#include "device/translated/translated.h"
#include "translate/lockstep/lockstep.h"

/* What a build of a kernel is good for. */
typedef struct {
    uint32_t block[3];
    bool is_traced, fills_shared_memory; /* as in TranslateTarget */
    unsigned windows;
    size_t stack_bytes;
    const LockstepPoints *lockstep_points;
} VariantKey;

typedef struct {
    VariantKey key;       /* without lockstep points */
    LockstepStudy *study; /* NULL if the launch makes no difference */
} KernelStudy;

typedef struct {
    const Kernel *kernel;
    uint32_t id;
    VariantKey key;
    TranslatedKernel translation; /* without its source */
    cl_program program;
    cl_kernel entry;
    unsigned char *parameters;
    cl_mem parameter_buffer;
} Variant;

struct Kernel {
    Module *module;
    const PtxFunction *ptx;
    bool is_register_bound;
    Signalling signalling;
    LIST(Variant *) variants;
    LIST(KernelStudy) studies;
    unsigned char *parameters; /* of the latest launch */
};

struct Module {
    Arena arena;
    const char *text, *path;
    size_t text_bytes;
    const PtxModule *ptx;
    bool checked;
    VariableLayout layout;
    uint64_t variable_block, variables; /* the allocation, and its aligned start */
    Map kernels;
};

typedef struct {
    OpenClDevice opencl;
    Arena arena;
    AddressSpace memory;
    TranslateTarget target; /* but for what each kernel adds */
    size_t limits[LIMIT_COUNT];
    const char *language_with_fences; /* for -cl-std */
    LIST(Variant *) variants;         /* by id; NULL once unloaded */
    LIST(Module *) idle_modules;      /* the one unloaded first comes first */
    LaunchInterceptor *interceptor;
    void *interceptor_context;

    /* Addresses, each 0 until a kernel needs it. */
    uint64_t control, log, heap, bounds;
    uint64_t bounds_change_count;
    pthread_mutex_t report_lock; /* of what follows */
    bool may_have_reports;
    FaultKind last_fault;
    NoticeHandler *on_notice;
} TranslatedDevice;

static inline TranslatedDevice *translated_device(const Device *device) {
    return (TranslatedDevice *)device;
}

/* target.c */
void translated_describe_target(TranslatedDevice *device);

/* modules.c: as in Backend. */
Module *translated_load(Device *base, const ModuleSource *source, Text *log, Error *err);
void translated_unload(Device *base, Module *module);
Kernel *translated_find_kernel(Device *device, Module *module, const char *symbol, Error *err);
bool translated_find_variable(Device *device, Module *module, const char *symbol, Memory *memory, Error *err);
void translated_free_idle_modules(TranslatedDevice *device);

/* launch.c: as in Backend. */
bool translated_usage(Device *device, Kernel *kernel, const LaunchShape *shape, KernelUsage *usage, Error *err);
bool translated_launch(Device *device, DeviceQueue *queue, Kernel *kernel, const LaunchShape *shape,
                       const KernelArg *args, size_t count, Error *err);

/* Checks the launch's shape, packs its arguments, and finds or builds the variant for it. */
Variant *translated_variant_for(const PendingLaunch *launch, bool is_traced, Error *err);

/* Some of a launch's blocks, counted with x fastest. A traced variant runs those that its buffer lists. */
typedef struct {
    uint64_t first_block, block_count;
    cl_mem trace_buffer;
} LaunchPart;

bool translated_enqueue(const PendingLaunch *launch, const Variant *variant, LaunchPart part, Error *err);

/* build.c: finds or builds a variant. It fills in the key's windows, stack and lockstep points. Without a launch, those
 * are a typical one's. */
Variant *translated_variant(TranslatedDevice *device, Kernel *kernel, VariantKey key, const LockstepLaunch *launch,
                            Error *err);
/* After a refused launch: has the kernel built again with few enough registers. False if that cannot help. */
bool translated_bind_registers(const TranslatedDevice *device, Kernel *kernel);
void translated_release_variant(TranslatedDevice *device, Variant *variant);

/* reports.c: sets up the parts of the control block that a variant uses, or with NULL the block. */
bool translated_prepare_control(TranslatedDevice *device, const Variant *variant, Error *err);
/* Notes that a kernel has been launched which may print or fault. */
void translated_expect_reports(TranslatedDevice *device);
/* Waits, if kernels may have reported. Prints what they printed, and fails if one faulted. */
bool translated_collect_reports(TranslatedDevice *device, Error *err);

/* printf.c: formats the records of translate/control.h. */
void translated_format_log(Text *text, const char *log, size_t size_bytes);

/* views.c */
View *translated_create_view(Device *device, const ViewShape *shape, Error *err);
bool translated_sync_view(Device *device, View *view, bool to_buffer, Error *err);
void translated_release_view(Device *device, View *view);

#endif
