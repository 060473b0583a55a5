/* Each traced block has a slot in a variable of the module. A thread takes the next record of its slot by an atomic
 * before each access, and after each barrier. The order of the records then agrees with every order that barriers and
 * warp operations impose, which is all that the analysis needs. An access that is not recorded, such as that of
 * ldmatrix, can only hide a race. A sync operation that is not recorded would make one up, so such kernels are left
 * out. */
#include "worker/check/shared_trace.h"

#include <inttypes.h>
#include <stddef.h>
#include <string.h>

#include "ptx/flow.h"
#include "ptx/printer.h"
#include "translate/trace/sites.h"

enum { SLOT_COUNT = 4, SLOT_RECORDS = 96 << 10, MOST_SITES = 1500, THREAD_BITS = 10 };

typedef struct {
    uint64_t owner; /* one more than the %gridid of the launch that records here */
    uint32_t count; /* of the records that were asked for, which may be more than fit */
    uint32_t shared_start, shared_end;
    uint32_t block[3], place[3];
    uint32_t padding;
} SlotHeader;

typedef struct {
    uint32_t address; /* or a warp operation's mask */
    uint32_t site_and_thread;
    uint32_t new_digest, old_digest; /* of a store */
} SlotRecord;

#define SLOT_BYTES (sizeof(SlotHeader) + SLOT_RECORDS * sizeof(SlotRecord))

/* What the code says */

static bool is_block_barrier(const PtxInstruction *instruction) {
    return ptx_is_barrier(instruction) && !ptx_has(instruction, "warp");
}

static bool is_warp_operation(const PtxInstruction *instruction) {
    return ptx_has(instruction, "sync") && !is_block_barrier(instruction);
}

static bool has_unknown_sync(const PtxInstruction *instruction) {
    if (ptx_is(instruction, "mbarrier") || ptx_is(instruction, "mapa"))
        return true;

    /* Cooperative groups keep the barriers of large tiles in reserved shared memory. */
    for (unsigned i = 0; i < instruction->count; i++)
        if (instruction->operands[i].kind == PTX_SPECIAL && starts_with(instruction->operands[i].name, "%reserved"))
            return true;
    if (!is_block_barrier(instruction))
        return false;

    bool has_thread_count = instruction->count > (ptx_has(instruction, "red") ? 3 : 1);
    return has_thread_count || ptx_has(instruction, "arrive") || ptx_has(instruction, "cluster");
}

static bool has_only_known_sync(const PtxModule *module, const PtxFunction *kernel) {
    bool has_calls = false;
    LIST_EACH (instruction, kernel->instructions) {
        if (has_unknown_sync(instruction))
            return false;
        has_calls |= ptx_is(instruction, "call");
    }

    LIST_EACH (function, module->functions) {
        if (!has_calls || (*function)->is_kernel)
            continue;
        LIST_EACH (instruction, (*function)->instructions)
            if (has_unknown_sync(instruction) || is_block_barrier(instruction) || is_warp_operation(instruction))
                return false;
    }
    return true;
}

typedef struct {
    Arena *arena;
    const PtxModule *module;
    const PtxFunction *function;
    PtxFlow flow;
    PtxVariables shared_variables;
    bool has_generic_shared; /* it turns an address in shared memory into a generic one */
    TracedKernel *kernel;
} Tracer;

static void note_shared_variables(Tracer *tracer, const PtxOperand *operands, unsigned count) {
    for (const PtxOperand *operand = operands; operand < operands + count; operand++) {
        if (ptx_is_compound(operand))
            note_shared_variables(tracer, operand->items, operand->count);
        if (operand->kind != PTX_VARIABLE || operand->variable->space != PTX_SHARED)
            continue;

        bool is_known = false;
        LIST_EACH (variable, tracer->shared_variables)
            is_known |= *variable == operand->variable;
        if (!is_known)
            LIST_PUSH(tracer->arena, tracer->shared_variables, (PtxVariable *)operand->variable);
    }
}

static unsigned access_bytes(const PtxInstruction *instruction) {
    return ptx_types[instruction->opcode->types[0]].bits / 8 * instruction->opcode->vector;
}

static bool may_access_shared(const Tracer *tracer, const PtxInstruction *instruction) {
    static const char *const names[] = {"ld", "st", "atom", "red"};
    bool is_access = false;
    for (size_t i = 0; i < COUNT(names); i++)
        is_access |= ptx_is(instruction, names[i]);

    const PtxOperand *address = ptx_address(instruction);
    if (!is_access || !address || address->count != 1)
        return false;
    if (instruction->opcode->types[0] == PTX_B128 || !access_bytes(instruction) || access_bytes(instruction) > 16)
        return false;

    PtxOperandKind base = address->items[0].kind;
    if (instruction->opcode->space == PTX_GENERIC)
        return tracer->has_generic_shared && base == PTX_REGISTER;
    return instruction->opcode->space == PTX_SHARED && (base == PTX_REGISTER || base == PTX_VARIABLE);
}

static TraceSite describe_access(Tracer *tracer, unsigned index) {
    const PtxInstruction *instruction = &tracer->function->instructions.items[index];
    TraceSite site = site_of_access(&tracer->flow, index);
    site.space = PTX_SHARED;
    site.size_bytes = access_bytes(instruction);

    bool is_ordered = ptx_has(instruction, "acquire") || ptx_has(instruction, "release");
    site.is_volatile |= is_ordered || ptx_has(instruction, "relaxed");
    tracer->kernel->has_signals |= is_ordered || access_waits(&tracer->flow, index);
    return site;
}

/* The added code */

/* Ends with a semicolon, so more can follow. */
static void add_instruction(Text *text, const char *opcode, const char *destination, const PtxOperand *source) {
    PtxOperand operands[] = {{.kind = PTX_SPECIAL, .name = destination}, *source};
    PtxInstruction instruction = {ptx_decode_opcode(text->arena, opcode), .operands = operands, .count = 2};
    ptx_print_instruction(text, &instruction);
    text_add(text, "\n");
}

/* Sets %lathe_on: whether this thread is traced, and executes the instruction. */
static void add_condition(Text *text, const PtxInstruction *instruction) {
    text_add(text, "setp.ne.u64 %lathe_on, %lathe_slot, 0;\n");
    if (!instruction->guard)
        return;

    PtxOperand guard = *instruction->guard;
    guard.negated = false;
    add_instruction(text, instruction->guard->negated ? "not.pred" : "mov.pred", "%lathe_test", &guard);
    text_add(text, "and.pred %lathe_on, %lathe_on, %lathe_test;\n");
}

static void add_address(const Tracer *tracer, Text *text, const PtxInstruction *instruction) {
    const PtxOperand *address = ptx_address(instruction), *base = &address->items[0];
    bool is_wide =
        base->kind == PTX_REGISTER && ptx_types[tracer->function->registers.items[base->index].type].bits == 64;

    if (instruction->opcode->space == PTX_GENERIC) {
        add_instruction(text, "mov.b64", "%lathe_at", base);
        text_format(text,
                    "add.s64 %%lathe_at, %%lathe_at, %" PRId64 "; isspacep.shared %%lathe_test, %%lathe_at;\n"
                    "and.pred %%lathe_on, %%lathe_on, %%lathe_test; cvta.to.shared.u64 %%lathe_at, %%lathe_at;\n"
                    "cvt.u32.u64 %%lathe_address, %%lathe_at;\n",
                    (int64_t)address->value);
        return;
    }

    add_instruction(text, is_wide ? "cvt.u32.u64" : "mov.u32", "%lathe_address", base);
    text_format(text, "add.s32 %%lathe_address, %%lathe_address, %d;\n", (int)address->value);
}

/* `load` is an opcode without its width. */
static void add_digest(Text *text, const char *load, const char *from, unsigned size_bytes, const char *digest) {
    static const char *const others[] = {"%lathe_a", "%lathe_b", "%lathe_c"};
    if (size_bytes <= 4)
        text_format(text, "%s.u%u %s, [%s];\n", load, 8 * size_bytes, digest, from);
    else if (size_bytes == 8)
        text_format(text, "%s.v2.u32 {%s, %%lathe_a}, [%s];\n", load, digest, from);
    else
        text_format(text, "%s.v4.u32 {%s, %%lathe_a, %%lathe_b, %%lathe_c}, [%s];\n", load, digest, from);

    for (unsigned word = 1; word < size_bytes / 4; word++)
        text_format(text, "mad.lo.u32 %s, %s, 0x9E3779B1, %s;\n", digest, digest, others[word - 1]);
}

/* Going through local memory gives the bytes of any type of operand. The assembler keeps them in registers. */
static void add_store_digests(Text *text, const PtxInstruction *store) {
    const PtxOpcode *opcode = store->opcode;
    const char *width = opcode->vector > 1 ? arena_format(text->arena, ".v%u", opcode->vector) : "";
    add_instruction(text, arena_format(text->arena, "st.local%s.%s", width, ptx_types[opcode->types[0]].name),
                    "[lathe_scratch]", ptx_operand(store, 1));

    add_digest(text, "ld.local", "lathe_scratch", access_bytes(store), "%lathe_new");
    add_digest(text, "@%lathe_on ld.volatile.shared", "%lathe_address", access_bytes(store), "%lathe_old");
}

/* Once the slot is full, the thread stops asking, so that a long kernel stays quick. */
static void add_record(Tracer *tracer, Text *text, TraceSite site, unsigned index) {
    TraceSites *sites = &tracer->kernel->sites;
    const char *digests = site.kind == SITE_STORE ? "%lathe_new, %lathe_old" : "%lathe_a, %lathe_a";
    text_format(text,
                "mov.u32 %%lathe_a, 0; @%%lathe_on atom.global.add.u32 %%lathe_a, [%%lathe_slot+%zu], 1;\n"
                "mad.wide.u32 %%lathe_at, %%lathe_a, %zu, %%lathe_slot; add.u32 %%lathe_b, %%lathe_thread, %zu;\n"
                "setp.lt.and.u32 %%lathe_test, %%lathe_a, %d, %%lathe_on;\n"
                "@%%lathe_test st.global.v4.u32 [%%lathe_at+%zu], {%%lathe_address, %%lathe_b, %s};\n"
                "setp.ge.u32 %%lathe_test, %%lathe_a, %d; @%%lathe_test mov.u64 %%lathe_slot, 0",
                offsetof(SlotHeader, count), sizeof(SlotRecord), sites->count << THREAD_BITS, SLOT_RECORDS,
                sizeof(SlotHeader), digests, SLOT_RECORDS);

    site.loc = ptx_locate(tracer->module, &tracer->function->instructions.items[index]);
    site.position = index;
    LIST_PUSH(tracer->arena, *sites, site);
}

/* The code that records an instruction, without its last semicolon; or NULL if it makes no record. */
static const char *recording_code(Tracer *tracer, unsigned index) {
    const PtxInstruction *instruction = &tracer->function->instructions.items[index];
    bool is_access = may_access_shared(tracer, instruction);
    if (!is_access && !is_block_barrier(instruction) && !is_warp_operation(instruction))
        return NULL;

    Text text = {.arena = tracer->arena};
    TraceSite site = {is_block_barrier(instruction) ? SITE_BARRIER : SITE_WARP};
    add_condition(&text, instruction);

    if (is_access) {
        site = describe_access(tracer, index);
        add_address(tracer, &text, instruction);
    } else if (site.kind == SITE_BARRIER || ptx_has(instruction, "aligned")) {
        text_add(&text, "mov.u32 %lathe_address, 0xFFFFFFFF;\n");
    } else {
        add_instruction(&text, "mov.b32", "%lathe_address", ptx_operand(instruction, instruction->count - 1));
    }

    if (site.kind == SITE_STORE)
        add_store_digests(&text, instruction);
    add_record(tracer, &text, site, index);
    return text_string(&text);
}

/* Leaves the bounds of the block's shared memory in %lathe_a and %lathe_b. It need not start at address 0. */
static void add_shared_bounds(const Tracer *tracer, Text *text) {
    text_add(text, "mov.u32 %lathe_a, 0xFFFFFFFF; mov.u32 %lathe_b, 0;\n");
    LIST_EACH (variable, tracer->shared_variables) {
        add_instruction(text, "mov.u32", "%lathe_c", &(PtxOperand){.kind = PTX_VARIABLE, .variable = *variable});
        if ((*variable)->is_extern || !(*variable)->size_bytes)
            text_add(text, "mov.u32 %lathe_new, %dynamic_smem_size;\n");
        else
            text_format(text, "mov.u32 %%lathe_new, %" PRIu64 ";\n", (*variable)->size_bytes);

        text_add(text, "min.u32 %lathe_a, %lathe_a, %lathe_c; add.u32 %lathe_c, %lathe_c, %lathe_new;\n"
                       "max.u32 %lathe_b, %lathe_b, %lathe_c;\n");
    }
}

/* Leaves the slot's number in %lathe_c, and sets %lathe_on if the block has one. */
static const char choose_slot[] =
    "mov.u32 %lathe_a, %ctaid.z; mov.u32 %lathe_b, %nctaid.y; mov.u32 %lathe_c, %ctaid.y;\n"
    "mad.lo.u32 %lathe_a, %lathe_a, %lathe_b, %lathe_c; mov.u32 %lathe_c, %nctaid.z;\n"
    "mul.lo.u32 %lathe_b, %lathe_b, %lathe_c; mov.u32 %lathe_c, %nctaid.x;\n"
    "mul.wide.u32 %lathe_slot, %lathe_b, %lathe_c; mov.u32 %lathe_b, %ctaid.x; cvt.u64.u32 %lathe_at, %lathe_b;\n"
    "mad.wide.u32 %lathe_at, %lathe_a, %lathe_c, %lathe_at; mov.u32 %lathe_c, 4;\n"
    "sub.u64 %lathe_wide, %lathe_slot, 1; setp.eq.u64 %lathe_test, %lathe_at, %lathe_wide;\n"
    "@%lathe_test mov.u32 %lathe_c, 3;\n"
    "shr.u64 %lathe_wide, %lathe_slot, 1; setp.eq.u64 %lathe_test, %lathe_at, %lathe_wide;\n"
    "@%lathe_test mov.u32 %lathe_c, 2;\n"
    "setp.lt.u64 %lathe_test, %lathe_at, 2; @%lathe_test cvt.u32.u64 %lathe_c, %lathe_at;\n"
    "setp.lt.u32 %lathe_on, %lathe_c, 4;\n";

static const char *opening_code(const Tracer *tracer) {
    Text text = {.arena = tracer->arena};
    text_add(&text, ".reg .b32 %lathe_a, %lathe_b, %lathe_c, %lathe_address, %lathe_new, %lathe_old, %lathe_thread;\n"
                    ".reg .b64 %lathe_slot, %lathe_at, %lathe_wide; .reg .pred %lathe_on, %lathe_test;\n"
                    ".local .align 16 .b8 lathe_scratch[16];\n"
                    "mov.u32 %lathe_a, %tid.z; mov.u32 %lathe_b, %ntid.y; mov.u32 %lathe_c, %tid.y;\n"
                    "mad.lo.u32 %lathe_a, %lathe_a, %lathe_b, %lathe_c; mov.u32 %lathe_b, %ntid.x;\n"
                    "mov.u32 %lathe_c, %tid.x; mad.lo.u32 %lathe_thread, %lathe_a, %lathe_b, %lathe_c;\n");
    text_add(&text, choose_slot);

    /* The first launch that comes to a slot keeps it. */
    text_format(&text,
                "mov.u64 %%lathe_slot, %s; mad.wide.u32 %%lathe_slot, %%lathe_c, %zu, %%lathe_slot;\n"
                "mov.u64 %%lathe_wide, %%gridid; add.u64 %%lathe_wide, %%lathe_wide, 1; mov.u64 %%lathe_at, 0;\n"
                "@%%lathe_on atom.global.cas.b64 %%lathe_at, [%%lathe_slot], 0, %%lathe_wide;\n"
                "setp.eq.u64 %%lathe_test, %%lathe_at, 0;\n"
                "setp.eq.or.u64 %%lathe_test, %%lathe_at, %%lathe_wide, %%lathe_test;\n"
                "and.pred %%lathe_on, %%lathe_on, %%lathe_test;\n",
                tracer->kernel->variable, SLOT_BYTES);

    static const char *const facts[] = {"%lathe_a", "%lathe_b", "%ntid.x",  "%ntid.y",
                                        "%ntid.z",  "%ctaid.x", "%ctaid.y", "%ctaid.z"};
    add_shared_bounds(tracer, &text);
    for (size_t i = 0; i < COUNT(facts); i++)
        text_format(&text, "mov.u32 %%lathe_c, %s; @%%lathe_on st.global.u32 [%%lathe_slot+%zu], %%lathe_c;\n",
                    facts[i], offsetof(SlotHeader, shared_start) + i * sizeof(uint32_t));

    text_add(&text, "mov.u32 %lathe_old, 0; @!%lathe_on mov.u64 %lathe_slot, 0");
    return text_string(&text);
}

/* The printer writes an opcode's text as it is, so an instruction without operands can carry any code. */
static void push_code(Arena *arena, PtxFunction *function, const char *code) {
    PtxOpcode *opcode = NEW(arena, PtxOpcode);
    *opcode = (PtxOpcode){.text = code, .name = ""};
    LIST_PUSH(arena, function->instructions, (PtxInstruction){opcode});
}

static bool survey_kernel(Tracer *tracer) {
    const PtxFunction *function = tracer->function;
    if (function->problem || !has_only_known_sync(tracer->module, function))
        return false;
    if (ptx_build_flow(tracer->arena, ptx_function_code(function), &tracer->flow))
        return false;

    LIST_EACH (instruction, function->instructions) {
        note_shared_variables(tracer, instruction->operands, instruction->count);
        tracer->has_generic_shared |=
            ptx_is(instruction, "cvta") && instruction->opcode->space == PTX_SHARED && !ptx_has(instruction, "to");
        tracer->kernel->has_signals |= ptx_is(instruction, "fence") || ptx_is(instruction, "membar");
    }
    return tracer->shared_variables.count > 0;
}

/* NULL if the kernel cannot be traced. */
static PtxFunction *traced_function(Tracer *tracer) {
    Arena *arena = tracer->arena;
    const PtxFunction *function = tracer->function;
    if (!survey_kernel(tracer))
        return NULL;

    PtxFunction *traced = arena_copy(arena, function, sizeof *function);
    memset(&traced->instructions, 0, sizeof traced->instructions);
    push_code(arena, traced, opening_code(tracer));

    for (unsigned index = 0; index < function->instructions.count; index++) {
        const PtxInstruction *instruction = &function->instructions.items[index];
        const char *code = recording_code(tracer, index);
        if (code && !is_block_barrier(instruction))
            push_code(arena, traced, code);
        LIST_PUSH(arena, traced->instructions, *instruction);
        if (code && is_block_barrier(instruction))
            push_code(arena, traced, code);
    }

    /* The added code needs registers, and the block must still fit. */
    if (!function->max_block[0] && !function->required_block[0] && !function->max_registers)
        traced->directives = arena_format(arena, "%s .maxntid %u", function->directives, tracer->kernel->block_threads);
    return tracer->kernel->sites.count <= MOST_SITES ? traced : NULL;
}

static PtxFunction *instrument_kernel(Arena *arena, PtxModule *module, PtxFunction *function, TracedKernel *kernel) {
    kernel->variable = arena_format(arena, "lathe_trace_%u", function->index);
    PtxFunction *traced = traced_function(&(Tracer){arena, module, function, .kernel = kernel});
    if (!traced) {
        kernel->variable = NULL;
        return function;
    }

    PtxVariable *slots = NEW(arena, PtxVariable);
    *slots = (PtxVariable){
        kernel->variable, PTX_GLOBAL,         PTX_B8, .size_bytes = SLOT_COUNT * SLOT_BYTES, .alignment = 16,
        .is_array = true, .is_exported = true};
    LIST_PUSH(arena, module->variables, slots);
    return traced;
}

const char *shared_trace_instrument(Arena *arena, const char *ptx, const char *path, TracedKernels kernels) {
    Error ignored; /* the kernel then runs without a trace */
    const PtxModule *parsed = ptx_parse(arena, ptx, path, &ignored);
    if (!parsed)
        return NULL;

    PtxModule module = *parsed;
    bool is_any_traced = false;
    memset(&module.functions, 0, sizeof module.functions);
    LIST_EACH (function, parsed->functions) {
        TracedKernel *kernel = NULL;
        LIST_EACH (each, kernels)
            kernel = equal(each->symbol, (*function)->name) ? each : kernel;

        if (kernel) {
            LIST_PUSH(arena, module.functions, instrument_kernel(arena, &module, *function, kernel));
            is_any_traced |= kernel->variable != NULL;
        } else if (!(*function)->is_kernel || (*function)->is_address_taken) {
            LIST_PUSH(arena, module.functions, *function);
        }
    }

    Text text = {.arena = arena};
    return is_any_traced && ptx_print_module(&text, &module, &ignored) ? text_string(&text) : NULL;
}

/* Reading the records */

typedef LIST(TraceRecord) TraceRecords;

/* Every thread records a barrier as it leaves it, and the first of those records stands for the block. */
static void convert_records(Arena *arena, TraceSites sites, const SlotHeader *header, const SlotRecord *raw,
                            TraceRecords *records) {
    uint32_t block_barriers = 0, thread_barriers[MAX_TRACED_THREADS] = {0};
    for (const SlotRecord *each = raw; each < raw + MIN(header->count, SLOT_RECORDS); each++) {
        unsigned site = each->site_and_thread >> THREAD_BITS, thread = each->site_and_thread % MAX_TRACED_THREADS;
        if (site >= sites.count)
            continue; /* a stray write of the kernel's own */

        TraceSiteKind kind = sites.items[site].kind;
        if (kind == SITE_BARRIER && ++thread_barriers[thread] <= block_barriers)
            continue;
        block_barriers += kind == SITE_BARRIER;

        TraceRecord record = {.address = each->address, .thread = thread, .site = site};
        if (kind != SITE_WARP)
            record.address = (uint64_t)(int64_t)(int32_t)(each->address - header->shared_start);
        if (kind == SITE_STORE) {
            record.value = each->new_digest;
            record.is_silent = each->new_digest == each->old_digest;
        }
        LIST_PUSH(arena, *records, record);
    }
}

bool shared_trace_read(Arena *arena, const TracedKernel *kernel, MemorySpan variable, LaunchTrace *trace, Error *err) {
    TracedBlock *blocks = NEW_ARRAY(arena, TracedBlock, SLOT_COUNT);
    TraceRecords records = {0};
    uint64_t owner = 0;
    *trace = (LaunchTrace){.sites = kernel->sites, .has_signals = kernel->has_signals, .blocks = blocks};

    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        SlotHeader header;
        if (!span_read(variable, slot * SLOT_BYTES, &header, sizeof header, err))
            return false;

        /* A later launch with a larger grid may have taken the slots that the first one left. */
        owner = slot ? owner : header.owner;
        if (!owner || header.owner != owner)
            continue;

        size_t size_bytes = MIN(header.count, SLOT_RECORDS) * sizeof(SlotRecord);
        SlotRecord *raw = arena_alloc(arena, size_bytes + 1);
        if (!span_read(variable, slot * SLOT_BYTES + sizeof header, raw, size_bytes, err))
            return false;

        /* A signal is recorded before it is sent or seen, so the records do not show what it orders. */
        TracedBlock *block = &blocks[trace->block_count++];
        *block = (TracedBlock){.first = (uint32_t)records.count,
                               .first_lost_store = UINT32_MAX,
                               .has_lost_records = header.count > SLOT_RECORDS,
                               .has_lost_signals = kernel->has_signals};
        convert_records(arena, kernel->sites, &header, raw, &records);
        block->count = block->capacity = (uint32_t)records.count - block->first;

        memcpy(block->place, header.place, sizeof block->place);
        memcpy(trace->block, header.block, sizeof trace->block);
        trace->shared_bytes = header.shared_end - header.shared_start;
    }

    trace->records = records.items;
    return true;
}
