/* Finds a CUDA application's allocations. Asking the driver about every word of a buffer would be slow, so it is asked
 * only near memory that has been noted. */
#ifndef LATHE_HOOKS_CUDA_MEMORY_H
#define LATHE_HOOKS_CUDA_MEMORY_H

#include "capture/app.h"

void cuda_note_allocation(uint64_t address, uint64_t size_bytes);
/* Whatever allocations the words among these bytes point into, however they were made. */
void cuda_note_pointers(const void *bytes, size_t size_bytes);
/* Addresses that the application maps memory into by itself. A size of 0 ends the reservation. */
void cuda_note_reservation(uint64_t address, uint64_t size_bytes);
bool cuda_find_allocation(const AppQueue *queue, Place place, Allocation *allocation);

#endif
