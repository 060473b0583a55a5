/* Runs an application with the hooks loaded, and gathers what they saw. */
#ifndef LATHE_CAPTURE_CAPTURE_H
#define LATHE_CAPTURE_CAPTURE_H

#include "capture/ledger.h"

typedef struct {
    CaptureSettings settings;
    bool takes_slowest; /* which needs a run that only times, before the one that captures */
    Strings argv;
} CaptureRequest;

typedef struct {
    const char *folder, *kernel;
} CapturedCase;

typedef struct {
    int exit_code; /* the application's */
    const Ledger *ledger;
    LIST(const KernelTally *) kernels; /* by their total time, and then by their count */
    LIST(CapturedCase) cases;
    Strings warnings, failures;
} CaptureOutcome;

/* Fails only if the application cannot be started. */
bool capture_application(Arena *arena, const CaptureRequest *request, CaptureOutcome *outcome, Error *err);

#endif
