/* The analyses and transformations, in the order in which translate.c runs them. */
#ifndef LATHE_TRANSLATE_PASSES_PASSES_H
#define LATHE_TRANSLATE_PASSES_PASSES_H

#include "translate/ir.h"
#include "translate/lockstep/lockstep.h"

void flatten_calls(Translation *t);
void lower_matrices(Translation *t);
void lay_out_shared(Translation *t);
void choose_flushing(Translation *t);
void hold_doubles_as_bits(Translation *t);
/* Shuffles and votes get as constants the lanes and masks that inline assembly put in registers. */
void inline_lane_constants(Translation *t);
/* May be run again, once more instructions are known to be sync points. */
void build_blocks(Translation *t);
void infer_spaces(Translation *t);
void choose_pointers(Translation *t);
void find_sync_points(Translation *t);
/* Whether one thread can do the work of its block, because all would do the same. */
void find_single_run(Translation *t);
/* Adds the sync points of code that relies on a warp's lockstep without saying so. */
void find_lockstep(Translation *t);
void choose_form(Translation *t);
void find_unset_registers(Translation *t);
void cut_regions(Translation *t);
void find_idle_threads(Translation *t);

/* Steps of those passes. `trusts_loads` is as for ptx_result_varies. */
bool result_varies(const Translation *t, const PtxInstruction *instruction, bool trusts_loads);
void find_divergence(Translation *t, bool trusts_loads);
void find_whole_warps(Translation *t);
/* NULL if the kernel needs no sync points for lockstep. */
LockstepStudy *study_kernel(Arena *arena, Translation *t);

/* verify.c: each returns NULL, or the rule that the IR breaks. */
const char *verify_code(const Translation *t);
const char *verify_blocks(const Translation *t);
const char *verify_form(const Translation *t);
const char *verify_regions(const Translation *t);

/* dump.c: the code as PTX, with all that is known so far in comments. */
void dump_translation(const Translation *t, const char *pass, Text *text);

#endif
