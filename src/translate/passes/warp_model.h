/* A trial run of one warp at translation time, to learn which addresses its lanes touch.
 *
 * The block's shape is known, so most indices can simply be computed. What is not known is guessed: a parameter gets a
 * plausible number, a pointer an address far from all others, and data a small number. Instructions that the model does
 * not know give a hash of their operands, so lanes that agree on the operands agree on the result. */
#ifndef LATHE_TRANSLATE_PASSES_WARP_MODEL_H
#define LATHE_TRANSLATE_PASSES_WARP_MODEL_H

#include "translate/ir.h"

enum { WARP_LANES = 32 };

/* `lane` takes the number of each bit that is set in `mask`. */
#define LANES_EACH(lane, mask)                                                                                         \
    for (uint32_t rest_ = (mask), lane; rest_ && (lane = __builtin_ctz(rest_), true); rest_ &= rest_ - 1)

/* What a value was computed from, besides constants and the block's shape. */
enum { FROM_LANE = 1, FROM_GUESS = 2, FROM_DATA = 4 };

typedef struct {
    uint64_t lanes[WARP_LANES];
    unsigned origins;
} WarpValue;

typedef struct {
    bool has_small_guesses; /* sizes and offsets are a few elements, and not some thousands */
    bool explores;          /* a branch that rests on a guess turns towards code that no trial has reached */
    unsigned warp;
} WarpTrial;

typedef struct WarpModel WarpModel;

/* Whether the result follows from the operands, with no guess. */
bool warp_model_computes(const PtxInstruction *instruction);
WarpModel *warp_model_new(const Translation *t);
void warp_model_start(WarpModel *model, WarpTrial trial);
/* The lanes that exist in the trial's warp. */
uint32_t warp_model_lanes(const WarpModel *model);
void warp_model_read(const WarpModel *model, const PtxOperand *operand, WarpValue *value);
/* The generic addresses of an instruction that has an address operand. */
void warp_model_address(const WarpModel *model, const PtxInstruction *instruction, WarpValue *address);
PtxSpace warp_model_space(uint64_t address);
void warp_model_execute(WarpModel *model, unsigned index, uint32_t active);

#endif
