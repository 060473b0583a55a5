/* What `lathe capture` and `lathe apply` share with the hooks inside an application and its children: what is wanted,
 * and counts of what was seen. The ledger is one mapped file, so counts run across processes and outlive a crash. Its
 * room is claimed at the start, so it also outlives a full disk. */
#ifndef LATHE_CAPTURE_LEDGER_H
#define LATHE_CAPTURE_LEDGER_H

#include <stdatomic.h>

#include "base/hash.h"

#define LEDGER_VARIABLE "LATHE_CAPTURE"

enum {
    MOST_KERNELS = 1 << 15,
    MOST_CANDIDATES = 1 << 16,
    MOST_LAUNCH_RANGES = 64,
    MOST_REPLACEMENTS = 256,
    LEDGER_TEXT_BYTES = 16 << 20,
    LEDGER_NOTES_BYTES = 8 << 20,
    REASON_BYTES = 512,
};

typedef enum {
    WATCH_LAUNCHES, /* single launches become cases */
    WATCH_STEP,     /* a sequence becomes one case */
    WATCH_TIMES,    /* launches are only counted and timed */
    WATCH_APPLY,    /* launches are replaced */
} WatchMode;

typedef struct {
    uint64_t first, last;
} LaunchRange;

typedef enum { FUSION_NONE, FUSION_RECORD, FUSION_MEASURE, FUSION_APPLY } FusionTask;

/* With WATCH_APPLY: what is done for a fusion of the whole program. */
typedef struct {
    FusionTask task;
    char folder[4096];          /* of the plan */
    bool is_on_driver;          /* the launches may go through the CUDA driver */
    bool forces;                /* every form that gives the same bits is kept, without timing */
    bool ends_early;            /* the process is ended once everything is measured or timed */
    double most_seconds;        /* that are recorded */
    uint64_t timed_launches[2]; /* the time from one of these to the other goes into the ledger; zeros for none */
} FusionSettings;

typedef struct {
    WatchMode mode;
    char patterns[4096]; /* one a line */
    char range[256];     /* a pattern for the NVTX ranges whose launches count; if empty, all count */
    /* The hidden folder in which recordings grow, or the folder that holds the replacements. */
    char directory[4096];
    char application[256];
    /* Of each kernel's launches, counted from 1. A `first` of 0 ends the list; an empty list means the steady state. */
    LaunchRange launches[MOST_LAUNCH_RANGES];
    bool takes_slowest; /* only the launch that a tally's `only_launch` names */
    unsigned periods;   /* of a repeating sequence, in one case */
    uint64_t most_bytes;
    FusionSettings fusion;
} WatchSettings;

typedef struct {
    Hash key;
    uint32_t symbol_at, name_at; /* in the ledger's text */
    bool matches;
    int registers; /* on the CUDA driver; else 0 */
    uint64_t only_launch;
    _Atomic uint64_t launch_count, timed_count, total_ns, slowest_ns, slowest_launch;
    _Atomic uint64_t graph_launch_count; /* how many of the launches a graph made */
} KernelTally;

typedef enum {
    CANDIDATE_CHOSEN,  /* a launch that was asked for by its number */
    CANDIDATE_VARIANT, /* the launches of one kernel with one code and one launch shape */
    CANDIDATE_CYCLE,   /* a sequence of launches that repeats */
    CANDIDATE_RANGE,   /* all that lies in an NVTX range, or between cudaProfilerStart and cudaProfilerStop */
    CANDIDATE_GRAPH,   /* one launch of a graph */
} CandidateKind;

/* Something that may become a case. The hooks record it while they can, and the command chooses at the end. */
typedef struct {
    CandidateKind kind;
    uint32_t epoch;
    uint32_t kernel;      /* its index in the ledger */
    uint32_t recording;   /* the number of its latest whole recording, or 0 */
    uint32_t failure_at;  /* one past the offset, among the notes, of why the latest recording failed; or 0 */
    uint32_t period;      /* of a cycle, in launches */
    uint64_t launch;      /* the number of the recorded launch */
    uint64_t family;      /* equal for the variants that differ only in their grid */
    uint64_t count;       /* of a variant's launches, of the launches that a cycle covers, or of a range's instances */
    uint64_t last_launch; /* the number of a variant's latest launch */
    uint64_t score;       /* of two cycles, or two graphs, the one with more is taken */
} Candidate;

typedef struct {
    _Atomic uint64_t run_count, declined_count, other_code_count, check_count;
    atomic_bool is_unconfirmed;   /* it has run, and no wait for the device has succeeded since */
    atomic_bool may_have_faulted; /* a kernel faulted while it was unconfirmed */
    atomic_bool has_faulted, has_failed_check, has_reason;
    atomic_bool has_failed_recheck;   /* for a form that it had been running for */
    char reason[REASON_BYTES];        /* why the original first ran in its place */
    char check_failure[REASON_BYTES]; /* how it first differed from the original */
} ReplacementTally;

typedef struct {
    WatchSettings settings;
    _Atomic uint32_t epoch;       /* 1 from the first cudaProfilerStart, before which nothing counts */
    _Atomic uint32_t range_count; /* how often the named range has begun */
    _Atomic uint32_t recording_count;

    _Atomic uint32_t kernel_count;
    uint32_t text_bytes;
    KernelTally kernels[MOST_KERNELS];
    char text[LEDGER_TEXT_BYTES];

    _Atomic uint32_t candidate_count; /* also of those that found no room */
    Candidate candidates[MOST_CANDIDATES];
    ReplacementTally replacements[MOST_REPLACEMENTS];
    _Atomic uint64_t timed_span_ns;
    ReplacementTally fusions[MOST_REPLACEMENTS]; /* by pattern */
    atomic_bool is_fusion_measured[MOST_REPLACEMENTS];
    atomic_bool was_recording_ended; /* in one process, after which a launcher such as mpirun ends the others */

    _Atomic uint64_t notes_bytes; /* also of those that found no room */
    atomic_bool has_lost_failure;
    char notes[LEDGER_NOTES_BYTES]; /* each starts with its kind, and ends in a NUL */
} Ledger;

typedef enum {
    NOTE_WARNING = 'w',
    NOTE_FAILED = 'f',
    NOTE_CANDIDATE = 'c', /* shown only if its candidate is chosen */
    NOTE_RANGE = 'r',     /* the name of an NVTX range that was seen */
} NoteKind;

/* In the command. The application finds the ledger by its path in LEDGER_VARIABLE. It is unmapped with the arena. */
Ledger *ledger_create(Arena *arena, const char *path, const WatchSettings *settings, Error *err);
/* The distinct notes of one kind. */
Strings ledger_notes(Arena *arena, const Ledger *ledger, NoteKind kind);

/* In the application: the ledger, or NULL if no command is watching. */
Ledger *ledger_shared(void);
/* Makes a process watch itself, or with NULL stop. */
void ledger_attach(Ledger *ledger, const char *path);
/* NULL once the ledger is full. */
KernelTally *ledger_kernel(const char *symbol);
Candidate *ledger_candidate(CandidateKind kind);
void ledger_begin_epoch(void);
void ledger_add_time(KernelTally *kernel, uint64_t launch, uint64_t duration_ns);
/* Returns one past the note's offset, or 0 if there was no room. */
uint32_t ledger_note(NoteKind kind, const char *format, ...) PRINTF_LIKE(2, 3);

static inline const char *tally_name(const Ledger *ledger, const KernelTally *kernel) {
    return ledger->text + kernel->name_at;
}

static inline const char *tally_symbol(const Ledger *ledger, const KernelTally *kernel) {
    return ledger->text + kernel->symbol_at;
}

#endif
