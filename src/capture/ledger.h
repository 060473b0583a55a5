/* What `lathe capture` shares with the hooks inside an application and its children: which launches are wanted, and
 * a count of those seen. It is one mapped file, so counts run across processes and outlive a crash. Its room is
 * claimed at the start, so it also outlives a full disk. */
#ifndef LATHE_CAPTURE_LEDGER_H
#define LATHE_CAPTURE_LEDGER_H

#include <stdatomic.h>

#include "base/hash.h"

#define LEDGER_VARIABLE "LATHE_CAPTURE"

enum { MOST_KERNELS = 1 << 15, MOST_RANGES = 64, LEDGER_TEXT_BYTES = 16 << 20, LEDGER_NOTES_BYTES = 8 << 20 };

typedef struct {
    uint64_t first, last;
} LaunchRange;

typedef struct {
    char patterns[4096]; /* one a line */
    char directory[4096];
    char application[256];
    LaunchRange ranges[MOST_RANGES]; /* of each kernel's launches, counted from 1; a first of 0 ends the list */
    uint64_t most_bytes;
    int owner;       /* the process of `lathe capture`, which names its hidden folder */
    bool only_times; /* nothing is captured, and every launch is timed */
} CaptureSettings;

typedef struct {
    Hash key;
    uint32_t symbol_at, name_at; /* in the ledger's text */
    bool matches;
    uint64_t only_launch; /* if not 0, it replaces the ranges */
    _Atomic uint64_t launch_count, timed_count, total_ns, slowest_ns, slowest_launch;
    _Atomic uint64_t graph_node_count;   /* of those launches, the ones that only added a node to a graph */
    _Atomic uint64_t graph_launch_count; /* the times that a graph ran it */
} KernelTally;

typedef struct {
    CaptureSettings settings;
    _Atomic uint32_t kernel_count;
    uint32_t text_bytes;
    KernelTally kernels[MOST_KERNELS];
    char text[LEDGER_TEXT_BYTES];
    _Atomic uint64_t notes_bytes; /* also of those that found no room */
    atomic_bool has_lost_failure;
    char notes[LEDGER_NOTES_BYTES]; /* each ends in a NUL */
} Ledger;

/* The text of NOTE_CAPTURED is the case's folder, a slash, and the kernel's name. */
typedef enum { NOTE_CAPTURED = 'c', NOTE_WARNING = 'w', NOTE_FAILED = 'f' } NoteKind;

/* The application finds it by its path in LEDGER_VARIABLE. It is unmapped with the arena. */
Ledger *ledger_create(Arena *arena, const char *path, const CaptureSettings *settings, Error *err);
/* The notes that hooks have left, each starting with its kind. */
Strings ledger_notes(Arena *arena, const Ledger *ledger);

/* In the application: the ledger, or NULL if `lathe capture` is not watching. */
Ledger *ledger_shared(void);
/* NULL once the ledger is full. */
KernelTally *ledger_kernel(const char *symbol);
/* Counts a launch, and returns its number. */
uint64_t ledger_count(KernelTally *kernel);
bool ledger_wants(const KernelTally *kernel, uint64_t launch);
void ledger_add_time(KernelTally *kernel, uint64_t launch, uint64_t duration_ns);
void ledger_note(NoteKind kind, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
