/* What writes a Translation as OpenCL C. Most functions here work on the current instruction, `t->current`. */
#ifndef LATHE_TRANSLATE_EMIT_EMIT_H
#define LATHE_TRANSLATE_EMIT_EMIT_H

#include "translate/ir.h"

/* The last passes, in order */

void name_registers(Translation *t);
void find_parameter_widths(Translation *t);
void emit_direct(Translation *t);
void emit_loops(Translation *t);
void emit_steps(Translation *t);
void assemble_source(Translation *t);

/* text.c */

const char *code_format(Translation *t, const char *pattern, ...) PRINTF_LIKE(2, 3);
/* Braces at the line's ends change the indentation. */
void emit_line(Translation *t, const char *pattern, ...) PRINTF_LIKE(2, 3);
/* Says that the following lines come from this place in the CUDA source. */
void note_source(Translation *t, SourceLoc loc);
/* The text without what could end a comment or a string, or carry it into the next line. */
const char *inert_text(Translation *t, const char *text, bool is_quoted);

/* operands.c: values as OpenCL C */

const char *opencl_type(Translation *t, PtxType type);
const char *register_type(Translation *t, const Register *reg);
/* An expression of exactly opencl_type(type) that needs no parentheses. */
const char *read_operand(Translation *t, const PtxOperand *operand, PtxType type);
/* The same for one of the current instruction's operands. */
const char *read_source(Translation *t, unsigned index, PtxType type);
/* A wider register gets the value extended. */
void emit_assignment(Translation *t, const PtxOperand *operand, PtxType type, const char *value);
/* Rejects the instruction unless it has just so many operands, and only modifiers from the space-separated list. */
bool check_operands(Translation *t, unsigned min_operands, unsigned max_operands, const char *modifiers);
/* Whether NVIDIA's driver reads this special register with inline PTX. */
bool special_is_native(const char *name);

/* reals.c: floats of every width */

/* A source as a float or double, or as it is for other types; `half` picks one of a pair of 16-bit floats. */
const char *read_real_source(Translation *t, unsigned index, PtxType type, unsigned half);
/* Whether the result has the size of an operand, and so is no subnormal once those are flushed. */
bool keeps_a_magnitude(const PtxInstruction *instruction);
const char *apply_ftz(Translation *t, PtxType type, const char *value);
const char *apply_sat(Translation *t, PtxType type, const char *value);
/* The library's name for .rz, .rm or .rp, and otherwise NULL. */
const char *rounding_direction(const PtxInstruction *instruction);
const char *half_to_float(Translation *t, PtxType type, const char *bits, unsigned index);
const char *float_to_half(Translation *t, PtxType type, const char *value, const char *direction);
const char *pack_halves(Translation *t, const char *low, const char *high);
unsigned half_count(PtxType type);

/* addresses.c */

/* Calls `access` for each space that the current instruction may touch, with a `uchar` pointer into it. */
typedef void AccessEmitter(Translation *t, PtxSpace space, const char *pointer);
void for_each_space(Translation *t, unsigned size_bytes, AccessEmitter *access);
const char *space_qualifier(PtxSpace space);
/* The macro for the tag of a generic address; NULL for global memory, which has none. */
const char *space_tag(PtxSpace space);
const char *opcode_in_space(Translation *t, PtxSpace space);
/* The number by which a fault names the current instruction's line. */
unsigned fault_site(Translation *t);

/* inline_ptx.c: NVIDIA's driver gets the instruction as it is, but for `opcode`. `pointer` stands for its address. */
void emit_inline_ptx(Translation *t, const char *opcode, const char *pointer);

/* collective.c: a collective publishes its operands on the way to its block, and takes its result within it. */

void emit_arrival(Translation *t, const BasicBlock *block);
/* In FORM_LOOPS: what happens between the two when all threads have come together. */
void emit_exchange(Translation *t, const BasicBlock *block);
bool has_whole_warp_answer(const Translation *t, const BasicBlock *block);
/* For the warps between two threads, which are expressions. */
void emit_whole_warp_answer(Translation *t, const BasicBlock *block, const char *first, const char *end);
/* In FORM_DIRECT: what keeps lanes in step before a block. */
void emit_lockstep(Translation *t, const BasicBlock *block);

/* tracing.c: those with no comment do nothing unless the kernel is traced. */

/* An expression that records an access and gives the pointer to use. `pointer` is the usual one for the address. */
const char *traced_pointer(Translation *t, PtxSpace space, const char *address, unsigned size_bytes,
                           const char *pointer);
void emit_trace_start(Translation *t);
void emit_trace_stored(Translation *t);
void emit_trace_fence(Translation *t);
/* By each thread on its way to a warp operation of a traced kernel. */
void emit_trace_arrival(Translation *t, const BasicBlock *block, const char *mask, const char *request);
/* Once at the start of a region. */
void emit_trace_sync(Translation *t, const BasicBlock *block);

/* instruction.c: any instruction. instructions.h has the emitters that it chooses among. */
void emit_instruction(Translation *t, const PtxInstruction *instruction);

/* kernel.c: what the three forms share */

/* Emits the statements that lead from one block to another. */
typedef void EdgeEmitter(Translation *t, unsigned from, unsigned to);
void emit_branch(Translation *t, unsigned index, EdgeEmitter *edge);
void emit_goto(Translation *t, unsigned from, unsigned to);
bool needs_label(const Translation *t, unsigned block);
void declare_registers(Translation *t, PtxIndices registers);

/* source.c: what surrounds the kernel's body */

/* A name that is declared only if the code uses it. Its text may use the names before it in a list. */
typedef struct {
    const char *name, *text;
} Definition;

typedef LIST(Definition) Definitions;

void define(Translation *t, Definitions *list, const char *name, const char *text);
/* The lines that declare what is in `used`, to which it adds all that they name. */
const char *declare_used(Translation *t, Definitions list, Map *used);
/* What the macro MACHINE stands for. */
const char *machine_value(Translation *t);
/* As collect_identifiers, and also those behind MACHINE. */
void collect_variables(Translation *t, const char *code, Map *names);
/* Adds the Exchange and the frame. */
void define_private_memory(Translation *t, Definitions *list);
const char *window_arguments(Translation *t, bool with_types);
void emit_kernel_head(Translation *t);

/* outline.c */

typedef struct {
    const char *type, *argument;
    const char *extent; /* what follows the name */
} Parameter;

/* What statements may name when they are moved into a function. */
typedef struct {
    Map parameters;       /* what the function takes from its caller */
    Definitions declared; /* what it declares for itself */
    Map locals;           /* what the statements declare, and might as well have named otherwise */
} Scope;

typedef struct {
    Text text;
    int indent;
} Outline;

/* The caller passes `argument`, or if that is NULL its own variable of that name. */
void add_parameter(Translation *t, Scope *scope, const char *type, const char *name, const char *argument);
/* A pointer to memory that the function reaches in no other way, and may read wherever it likes. Otherwise a load
 * within a branch could not leave the loop over the threads, and the loop would not be vectorized. */
void add_array_parameter(Translation *t, Scope *scope, const char *type, const char *name, const char *count);
void add_local(Translation *t, Scope *scope, const char *name);
/* What is emitted between these two becomes a function, and a call takes its place. */
Outline start_outline(Translation *t);
void finish_outline(Translation *t, Outline caller, const char *name, const Scope *scope);

/* source.c: what any function of FORM_LOOPS can name. */
Scope kernel_scope(Translation *t);

/* library.c */

/* The helpers among `names`, to which it adds all that those name. */
const char *library_for(Arena *arena, Map *names);
/* Adds each identifier in the code to the set. */
void collect_identifiers(Arena *arena, const char *code, Map *names);

#endif
