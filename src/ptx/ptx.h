/* PTX text as a tree. The parser knows PTX's grammar but not its instruction set, so it reads any compiler's output,
 * and what an instruction means is for its users to decide. Names are resolved: operands point at what they name. */
#ifndef LATHE_PTX_PTX_H
#define LATHE_PTX_PTX_H

#include "base/file.h"
#include "base/scalar.h"

typedef enum {
    PTX_NO_TYPE,
    PTX_PRED,
    PTX_B8,
    PTX_B16,
    PTX_B32,
    PTX_B64,
    PTX_B128,
    PTX_U8,
    PTX_U16,
    PTX_U32,
    PTX_U64,
    PTX_S8,
    PTX_S16,
    PTX_S32,
    PTX_S64,
    PTX_F16,
    PTX_F16X2,
    PTX_BF16,
    PTX_BF16X2,
    PTX_F32,
    PTX_F64,
    PTX_TYPE_COUNT
} PtxType;

typedef struct {
    const char *name; /* without its dot */
    unsigned bits;
    char kind; /* 'p'redicate, 'b'its, 'u'nsigned, 's'igned, 'h'alf-width floats or 'f'loat */
} PtxTypeInfo;

extern const PtxTypeInfo ptx_types[PTX_TYPE_COUNT];

typedef enum { PTX_GENERIC, PTX_GLOBAL, PTX_CONST, PTX_SHARED, PTX_LOCAL, PTX_PARAM, PTX_SPACE_COUNT } PtxSpace;

extern const char *const ptx_space_names[PTX_SPACE_COUNT];

/* "ld.volatile.shared.v2.f32", taken apart. */
typedef struct {
    const char *text, *name;
    Strings modifiers; /* all that are no type, space or vector width, without their dots */
    PtxType types[4];  /* in order; PTX_NO_TYPE after the last */
    PtxSpace space;
    unsigned vector; /* 1 without a width */
} PtxOpcode;

typedef struct PtxVariable PtxVariable;
typedef struct PtxFunction PtxFunction;

typedef enum {
    PTX_SINK,     /* _ */
    PTX_REGISTER, /* `index` among the function's registers */
    PTX_SPECIAL,  /* `name`, such as "%tid.x" */
    PTX_INTEGER,  /* `value` */
    PTX_SINGLE,   /* `value` holds a float's bits */
    PTX_DOUBLE,   /* `value` holds a double's bits */
    PTX_VARIABLE, /* the address of `variable`, plus `value` */
    PTX_FUNCTION, /* `function` */
    PTX_LABEL,    /* `index` among the function's labels */
    PTX_ADDRESS,  /* [items[0] + value]; texture instructions have more items */
    PTX_VECTOR,   /* {items} */
    PTX_PAIR,     /* items[0] | items[1] */
    PTX_LIST,     /* (items), in a call */
} PtxOperandKind;

typedef struct PtxOperand {
    PtxOperandKind kind;
    bool negated; /* !predicate */
    unsigned index, count;
    uint64_t value;
    union {
        const char *name;
        const PtxVariable *variable;
        const PtxFunction *function;
        struct PtxOperand *items;
    };
} PtxOperand;

/* A label is an instruction named "label", whose operand is the label. */
typedef struct {
    const PtxOpcode *opcode;
    PtxOperand *guard; /* @predicate, or NULL */
    PtxOperand *operands;
    unsigned count;
    int ptx_line;
    bool is_not_unrolled; /* `.pragma "nounroll"` comes before it */
    SourceLoc source;     /* from .loc; zeros without line information */
} PtxInstruction;

/* An address among a variable's initial bytes. */
typedef struct {
    uint64_t offset_bytes;
    unsigned size_bytes, shift_bits; /* which of the address's bytes go there */
    const char *symbol;
    PtxOperand target; /* what the symbol names; PTX_SINK if nothing */
    int64_t addend;
    bool is_generic;
} PtxRelocation;

/* Also a parameter. */
struct PtxVariable {
    const char *name;
    PtxSpace space;
    PtxType type;                   /* of an element; PTX_U64 for a texture, sampler or surface reference */
    const char *reference_type;     /* such as "texref", or NULL */
    uint64_t size_bytes, alignment; /* the size is 0 for an array of unknown length, such as dynamic shared memory */
    uint64_t offset_bytes;          /* of a parameter, in the block that a launch passes */
    bool is_array, is_extern, is_managed;
    bool is_exported;         /* defined here for other files, and not weak */
    bool is_weak;             /* other files may define it too, and the program has one */
    const PtxFunction *owner; /* NULL at the module's level */
    unsigned index;           /* among the owner's `variables`, or the module's */
    Bytes initial;            /* zeros follow it */
    LIST(PtxRelocation) relocations;
};

typedef LIST(PtxVariable *) PtxVariables;

typedef struct {
    const char *name;
    PtxType type;
} PtxRegister;

struct PtxFunction {
    const char *name;
    unsigned index; /* among the module's functions */
    bool is_kernel, is_defined, is_weak, is_exported, is_address_taken;
    PtxVariables parameters, results;
    size_t parameter_bytes; /* up to the end of the last parameter */
    PtxVariables variables; /* those two, and all that the body declares */
    LIST(PtxRegister) registers;
    LIST(PtxInstruction) instructions;
    unsigned label_count;
    const char *directives; /* all between the parameters and the body, as text */
    uint32_t max_block[3], required_block[3], required_cluster[3]; /* zeros: not given */
    uint32_t min_resident_blocks, max_registers;
    /* The first statement of the body that could not be read, which spoils this function alone. */
    const char *problem;
    PtxInstruction problem_place;
};

typedef struct {
    const char *path;
    const char *opening_comment, *version;
    const char *target;                     /* "sm_70" */
    bool from_lathe, from_nvidia;           /* by the comment that opens the text */
    LIST(PtxFunction *) functions, kernels; /* the kernels that are defined are in both */
    PtxVariables variables;
} PtxModule;

/* The text may be several files one after another, which are then linked. `path` is for messages. All of the result
 * lives in the arena. */
const PtxModule *ptx_parse(Arena *arena, const char *text, const char *path, Error *err);
/* NULL when absent. */
const PtxFunction *ptx_find_kernel(const PtxModule *module, const char *name);
const PtxVariable *ptx_find_variable(const PtxModule *module, const char *name);

PtxType ptx_type_named(const char *name);   /* PTX_NO_TYPE for any other word */
PtxSpace ptx_space_named(const char *name); /* PTX_GENERIC for any other word */
const PtxOpcode *ptx_decode_opcode(Arena *arena, const char *text);
bool ptx_is(const PtxInstruction *instruction, const char *name);
bool ptx_has(const PtxInstruction *instruction, const char *modifier);
/* A float of any width. */
static inline bool ptx_is_real(PtxType type) {
    return ptx_types[type].kind == 'f' || ptx_types[type].kind == 'h';
}
/* `bar` or `barrier`, for a block or a warp. */
bool ptx_is_barrier(const PtxInstruction *instruction);
/* A sink where the instruction has too few. */
const PtxOperand *ptx_operand(const PtxInstruction *instruction, unsigned index);
/* The first PTX_ADDRESS operand, or NULL. */
const PtxOperand *ptx_address(const PtxInstruction *instruction);
/* Whether the first operand is written. */
bool ptx_has_destination(const PtxInstruction *instruction);
/* Whether `items` is the operand's live member. */
static inline bool ptx_is_compound(const PtxOperand *operand) {
    return operand->kind >= PTX_ADDRESS;
}
/* The user's source line where the PTX says it, and otherwise the line of the PTX. */
SourceLoc ptx_locate(const PtxModule *module, const PtxInstruction *instruction);

#endif
