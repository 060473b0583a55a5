/* The emitter of each family of instructions. Each emits `t->current`, or rejects it. The table in instruction.c
 * chooses among them; an instruction that computes one value from a few others is a row in arithmetic.c. */
#ifndef LATHE_TRANSLATE_EMIT_INSTRUCTIONS_H
#define LATHE_TRANSLATE_EMIT_INSTRUCTIONS_H

#include "translate/emit/emit.h"

void emit_arithmetic(Translation *t);
void emit_carry_arithmetic(Translation *t);
void emit_dot_product(Translation *t);
bool is_video_instruction(const PtxInstruction *instruction);
void emit_video(Translation *t);
void emit_comparison(Translation *t);
void emit_conversion(Translation *t);

void require_device_fences(Translation *t);
/* For the current instruction, where the device has no inline PTX. */
void emit_memory_fence(Translation *t);
void emit_matrix_product(Translation *t);
void emit_matrix_move(Translation *t);
void emit_load(Translation *t);
void emit_store(Translation *t);
void emit_async_copy(Translation *t);
void emit_atomic(Translation *t);
void emit_address_conversion(Translation *t);
void emit_space_test(Translation *t);

void emit_collective(Translation *t);
void emit_barrier_arrival(Translation *t);
void emit_active_mask(Translation *t);

void emit_builtin(Translation *t);
void emit_fault(Translation *t);

#endif
