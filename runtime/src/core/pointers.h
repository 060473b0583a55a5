/* Pointers among the bytes that pass between host and device. Nothing says where they are, so any aligned word that
 * lies in a known range is taken for one. */
#ifndef LATHE_RUNTIME_CORE_POINTERS_H
#define LATHE_RUNTIME_CORE_POINTERS_H

#include "core/blocks.h"

/* Empty while `end` is 0. */
typedef struct {
    uintptr_t start, end;
} AddressBounds;

void bounds_extend(AddressBounds *bounds, uintptr_t start, size_t size_bytes);

/* Calls `visit` for each word that lies within the bounds. */
typedef void WordVisitor(void *data, size_t offset_bytes, uintptr_t word);
void find_words_within(AddressBounds bounds, const void *bytes, size_t size_bytes, WordVisitor *visit, void *data);

/* A __managed__ variable has one address for the host and another for kernels, so pointers to it are rewritten
 * whenever they change sides. */
typedef enum { FOR_HOST, FOR_DEVICE } PointerSide;

void variable_pointers_add(MemoryBlock *variable);
void variable_pointers_remove(const MemoryBlock *variable);
bool variable_pointers_may_exist(void);
/* Whether bytes of the host's hold any. */
bool variable_pointers_are_in(const void *bytes, size_t size_bytes);
void variable_pointers_rewrite(void *bytes, size_t size_bytes, PointerSide side);

#endif
