/* Counts calls by their verdict, and prints the counts on standard error when the process ends. */
#ifndef LATHE_BLAS_REPORT_H
#define LATHE_BLAS_REPORT_H

#include "product.h"

void count_call(Verdict verdict);

/* Exported, for programs that ask as they run. */
uint64_t lathe_blas_calls_taken(void);

#endif
