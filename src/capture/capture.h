/* Runs an application with the hooks loaded, and turns what they recorded into cases. */
#ifndef LATHE_CAPTURE_CAPTURE_H
#define LATHE_CAPTURE_CAPTURE_H

#include "capture/application.h"

typedef struct {
    WatchSettings settings; /* but for `directory` */
    const char *into;       /* the folder for the cases; NULL with WATCH_TIMES */
    Strings argv;
    void (*on_ended)(void); /* optional: the application has ended, and making its cases may take a while */
} CaptureRequest;

typedef struct {
    const char *folder; /* inside `into` */
    const char *what;   /* the kernel's name, or what the sequence is */
    bool is_sequence;
} CapturedFolder;

typedef struct {
    int exit_code; /* the application's */
    const Ledger *ledger;
    LIST(const KernelTally *) kernels; /* by their total time, and then by their count */
    LIST(CapturedFolder) cases;
    Strings warnings, failures;
} CaptureOutcome;

/* Fails only if the application cannot be started. With `takes_slowest` it runs twice, first silently. */
bool capture_application(Arena *arena, const CaptureRequest *request, CaptureOutcome *outcome, Error *err);

/* The parts of that before and after the application runs, for a process that watches itself. */
bool capture_prepare(Arena *arena, const CaptureRequest *request, WatchedRun *run, Error *err);
void capture_conclude(Arena *arena, const CaptureRequest *request, const Ledger *ledger, CaptureOutcome *outcome);

/* Reads "all", or numbers and ranges such as "1,5-8", into the settings. */
bool capture_read_launches(const char *text, WatchSettings *settings, Error *err);
/* Fails, with the reason why an outcome has neither a case nor a failure. */
bool capture_explain_nothing(Arena *arena, const CaptureOutcome *outcome, Error *err);

#endif
