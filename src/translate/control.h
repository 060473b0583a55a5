/* The block of global memory through which kernels print, fault and allocate. library/runtime.cl has the kernels' side
 * of these structs. */
#ifndef LATHE_TRANSLATE_CONTROL_H
#define LATHE_TRANSLATE_CONTROL_H

#include <stdint.h>

typedef enum { FAULT_NONE, FAULT_ASSERT, FAULT_TRAP, FAULT_ADDRESS, FAULT_STACK, FAULT_CALL } FaultKind;

/* The first fault of any thread. */
typedef struct {
    uint32_t kind, kernel_id, site, line, block[3], thread[3];
    uint32_t space, size_bytes; /* of a bad access */
    uint64_t address;
    char expression[512], file[512], function[512]; /* of an assertion */
} Fault;

/* The log is a row of records. Each has a format with its NUL, then each argument, and after a %s its text. */
typedef struct {
    uint32_t log_used_bytes, lost_records;
    Fault fault;
} Reports;

typedef struct {
    Reports reports;
    uint64_t log, log_bytes;
    uint64_t allocations, allocation_count; /* sorted pairs of start and end, for checked kernels */
    uint64_t heap, heap_bytes;
    uint64_t heap_used_bytes, free_lists[160];
    uint64_t ticks;    /* the clock of a device that has none */
    uint64_t sink[12]; /* where a checked kernel's bad accesses go */
} Control;

#endif
