/* One PTX kernel, with all that it calls, to OpenCL C 1.2. docs/translator.md describes the design. */
#ifndef LATHE_TRANSLATE_TRANSLATE_H
#define LATHE_TRANSLATE_TRANSLATE_H

#include "ptx/ptx.h"
#include "translate/trace/trace.h"

typedef enum {
    FORM_AUTOMATIC,
    FORM_DIRECT, /* a work-item for each thread, with OpenCL's barriers */
    FORM_LOOPS,  /* a work-item for each block, which loops over its threads from one sync point to the next */
    FORM_STEPS,  /* a work-item for each thread, under a scheduler that all of them return to at each sync point */
} KernelForm;

/* How a fence reaches other blocks. */
typedef enum {
    FENCE_OPENCL, /* with the scope of the device, from OpenCL C 2.0 on */
    FENCE_NATIVE, /* the driver compiles for the host's processor, and has its fence */
    FENCE_PTX,
    FENCE_NEEDLESS, /* a simulator keeps all accesses in order */
    FENCE_MISSING,
} FenceKind;

enum { MAX_WINDOWS = 16 };

/* Instructions that are to be sync points; lockstep/lockstep.h says why. */
typedef LIST(unsigned) LockstepPoints;

/* What the device offers, and what the code is made for. */
typedef struct {
    bool is_cpu;
    bool has_double, has_atomics_64, has_exact_divide;
    bool lacks_subnormals;   /* of floats */
    bool flushes_on_request; /* -cl-denorms-are-zero is more than a hint */
    FenceKind fences;
    bool rewrites_barriers;   /* the driver turns barriers into loops over work-items, as for a CPU */
    bool has_inline_ptx;      /* NVIDIA's driver */
    unsigned sub_group_size;  /* 32 or 64, if there are such sub-groups with shuffles; otherwise 0 */
    bool has_amd_builtins;    /* in place of cl_intel_subgroups */
    bool offsets_32bit;       /* global memory is indexed with 32 bits */
    bool checked;             /* accesses are bounds-checked, and #line names the CUDA source */
    bool is_traced;           /* the kernel records what it does, as trace/trace.h describes; needs FORM_LOOPS */
    bool hides_block_shape;   /* from the driver */
    bool quotes_source;       /* in comments, for people to read */
    bool fills_shared_memory; /* declare all of it, and take no argument for dynamic shared memory */
    unsigned windows;         /* the buffers that global memory is made of; at least 1 */
    size_t max_parameter_bytes;
    size_t max_shared_bytes;  /* the local memory of a work-group; 0 if unknown */
    size_t stack_bytes;       /* for each thread of a kernel that recurses */
    size_t max_private_bytes; /* of one work-group on a CPU, where they come from a thread's stack */
    uint32_t block[3];
    KernelForm form;                       /* FORM_DIRECT gives way to FORM_STEPS for a kernel that cannot take it */
    const LockstepPoints *lockstep_points; /* for one launch; with NULL the translator finds those for any launch */
    Text *pass_dump;                       /* if not NULL, gets the IR after each pass */
} TranslateTarget;

/* How a kernel may talk with the host while it runs. */
typedef enum {
    SIGNALS_NONE,
    SIGNALS_SENT,    /* it has a volatile store to global memory, or an operation whose scope is the system */
    SIGNALS_AWAITED, /* it reads global memory in a loop until that changes */
} Signalling;

/* The kernel's arguments are: each window's buffer; the parameter block, by value or in a buffer; and, with
 * `shared_is_argument`, local memory of `dynamic_shared_offset` plus the dynamic size. A traced kernel's
 * buffer comes last, and its work-groups are a row, one for each TracedBlock. */
typedef struct {
    const char *source, *name;
    KernelForm form;
    /* The parameter block: the kernel's own parameters, then a KernelEnvironment with only the windows in use. */
    size_t environment_offset, parameter_bytes;
    bool parameters_in_buffer;
    size_t static_shared_bytes, dynamic_shared_offset;
    bool shared_is_argument;
    size_t exchange_bytes;  /* of local memory that the kernel takes beside shared memory, for warp operations */
    bool asks_for_flushing; /* it must be built with -cl-denorms-are-zero */
    bool has_fences;        /* of the kind FENCE_OPENCL, which need that version of the language */
    size_t frame_bytes;     /* a thread's local memory */
    bool reports;           /* it may print or fault, through the control block of translate/control.h */
    bool uses_heap, prints;
    Signalling signalling;
    bool polls_global_memory; /* a block may wait in a loop for another */
    bool has_signals;         /* as in LaunchTrace */
    TraceSites trace_sites;
    LIST(SourceLoc) fault_sites; /* what a fault's `site` counts */
} TranslatedKernel;

typedef struct {
    uint64_t variables, control;       /* addresses of the module's variables and of the control block */
    uint64_t first_block, block_count; /* in FORM_LOOPS only these blocks run, counted with x fastest */
    uint32_t dynamic_shared_bytes;
    uint32_t kernel_id; /* comes back in a fault */
    struct {
        uint64_t base, size_bytes;
    } windows[MAX_WINDOWS];
} KernelEnvironment;

/* The form that a kernel gets if it can take it. Every kernel can take FORM_LOOPS. */
KernelForm preferred_form(const TranslateTarget *target);
/* Fails with STATUS_COMPILE_FAILED, and names the kernel, the construct and its line. */
bool translate_kernel(Arena *arena, const PtxModule *module, const PtxFunction *kernel, const TranslateTarget *target,
                      TranslatedKernel *result, Error *err);

typedef struct {
    const char *kernel;  /* the linker's name */
    const char *message; /* such as "the instruction 'wgmma.fence.sync.aligned' has no translation to OpenCL" */
    SourceLoc loc;
} Untranslatable;

typedef LIST(Untranslatable) Untranslatables;

/* The first obstacle in each kernel that a plain OpenCL 1.2 device with doubles could not run. */
Untranslatables find_untranslatable(Arena *arena, const PtxModule *module);

/* A module's __device__ and __constant__ variables lie in one block of global memory. */
typedef struct {
    uint64_t *offsets; /* by the variable's index; meaningless for shared and undefined ones */
    uint64_t size_bytes, alignment;
} VariableLayout;

bool variable_has_storage(const PtxVariable *variable);
VariableLayout lay_out_variables(Arena *arena, const PtxModule *module);
/* A variable's `initial` bytes, with the addresses in them filled in for a block at `base`. */
Bytes variable_initial_value(Arena *arena, const VariableLayout *layout, const PtxVariable *variable, uint64_t base);

#endif
