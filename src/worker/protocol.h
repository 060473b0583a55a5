/* What a runner and its worker say to each other.
 *
 * A request is {"do": RequestKind, "jobs": [ID...], "release": [ID...], ...}, and its reply has each job's result.
 * Before the reply, the worker sends an announcement, {"stage": Stage, ...}, whenever work with a time limit starts or
 * ends. */
#ifndef LATHE_WORKER_PROTOCOL_H
#define LATHE_WORKER_PROTOCOL_H

#include <stdbool.h>

typedef enum {
    REQUEST_DEVICE,  /* which device a `language` gets */
    REQUEST_PREPARE, /* a new job, from `settings`, `origins` and `options` */
    REQUEST_CHECK,   /* the first job, and against the second if there is one */
    REQUEST_TIME,    /* all of the jobs in turn, by a `plan` */
    REQUEST_LAUNCH,  /* `count` launches, `timed` or not */
    REQUEST_SAVE,
    REQUEST_BEYOND,  /* how the job behaves outside its stated ranges */
    REQUEST_EXPLAIN, /* the first job, on the data of the second if there is one, and with a measured `bandwidth` */
    REQUEST_RELEASE, /* no more than the `release` of any request; with `frees_memory`, also all that is idle */
} RequestKind;

typedef enum { STAGE_OTHER, STAGE_BUILD, STAGE_LAUNCH } Stage;

/* Zeroed, it means: as many samples as the case's `samples` says, or else until the figure is stable. */
typedef struct {
    unsigned samples; /* exactly this many more for each trial */
    unsigned least_samples;
    double least_seconds, most_seconds;
    double precision;    /* stop once each median is known to this fraction, with 99% confidence */
    double load_seconds; /* launch back to back for this long before each sample: the figure under lasting load */
    bool latency;        /* time one call on the host's clock, from before it is queued until it has ended */
    bool fresh;          /* forget the samples taken so far, rather than adding to them */
} TimingPlan;

#endif
