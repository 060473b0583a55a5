#include "worker/check/thresholds.h"

#include <string.h>

#include "ptx/flow.h"
#include "worker/check/sample.h"

enum { MOST_PTX_BYTES = 1 << 20, MOST_STEPS = 4, MOST_THRESHOLDS = 32, VALUES_OF_AN_INPUT = 3 };

typedef struct {
    const Launch *launch;
    const PtxFunction *function;
    PtxFlow flow;
} Code;

typedef struct {
    Thresholds thresholds;
    bool compares_inputs; /* with each other */
} Tests;

/* Where a compared value comes from, through steps that do not round. */
typedef struct {
    const PtxOperand *operand;
    const PtxInstruction *load; /* that wrote the operand, or NULL */
    PtxType type;
    bool may_flip_sign;
} Provenance;

static bool widens_float(const PtxInstruction *instruction) {
    const PtxType *types = instruction->opcode->types;
    if (!ptx_is(instruction, "cvt") || !ptx_is_real(types[0]) || !ptx_is_real(types[1]))
        return false;
    return ptx_types[types[0]].bits > ptx_types[types[1]].bits;
}

static Provenance trace_back(const Code *code, const PtxOperand *operand, PtxType type) {
    Provenance found = {operand, .type = type};
    for (int step = 0; step < MOST_STEPS && found.operand->kind == PTX_REGISTER; step++) {
        PtxIndices writers = code->flow.uses[found.operand->index].writers;
        if (writers.count != 1)
            break;

        const PtxInstruction *writer = &code->function->instructions.items[writers.items[0]];
        bool changes_sign = ptx_is(writer, "abs") || ptx_is(writer, "neg");
        if (ptx_is(writer, "ld"))
            found.load = writer;
        if (!changes_sign && !ptx_is(writer, "mov") && !widens_float(writer))
            break;

        found.may_flip_sign |= changes_sign;
        found.type = widens_float(writer) ? writer->opcode->types[1] : found.type;
        found.operand = ptx_operand(writer, 1);
    }
    return found;
}

static double real_from(const void *bytes, PtxType type) {
    float single;
    double wide;
    if (type == PTX_F32) {
        memcpy(&single, bytes, sizeof single);
        return single;
    }
    memcpy(&wide, bytes, sizeof wide);
    return wide;
}

/* NaN for a load of anything but a float among the launch's arguments. */
static double argument_value(const Code *code, Provenance source) {
    const PtxOperand *address = ptx_address(source.load);
    if (!address || !address->count || address->items[0].kind != PTX_VARIABLE || ptx_types[source.type].kind != 'f')
        return NAN;

    size_t size_bytes = ptx_types[source.type].bits / 8, offset_bytes = address->value;
    const PtxOperand *destination = ptx_operand(source.load, 0);
    for (unsigned i = 0; destination->kind == PTX_VECTOR && i < destination->count; i++)
        if (destination->items[i].kind == PTX_REGISTER && destination->items[i].index == source.operand->index)
            offset_bytes += i * size_bytes;

    PtxVariables parameters = code->function->parameters;
    for (size_t i = 0; i < parameters.count && parameters.count == code->launch->parameters.count; i++) {
        const Packed *value = &code->launch->values[i];
        bool holds_it =
            value->bytes && offset_bytes < value->size_bytes && size_bytes <= value->size_bytes - offset_bytes;
        if (parameters.items[i] == address->items[0].variable && holds_it)
            return real_from(value->bytes + offset_bytes, source.type);
    }
    return NAN;
}

static double constant_value(const Code *code, Provenance source) {
    if (source.operand->kind == PTX_SINGLE || source.operand->kind == PTX_DOUBLE)
        return real_from(&source.operand->value, source.operand->kind == PTX_SINGLE ? PTX_F32 : PTX_F64);
    if (source.load && source.load->opcode->space == PTX_PARAM)
        return argument_value(code, source);
    return NAN;
}

/* Other draws have zeros. */
static void add_threshold(Arena *arena, Thresholds *thresholds, double value) {
    if (value == 0 || !can_be_threshold(value) || thresholds->count == MOST_THRESHOLDS)
        return;

    LIST_EACH (known, *thresholds)
        if (*known == value)
            return;
    LIST_PUSH(arena, *thresholds, value);
}

static bool is_from_memory(Provenance source) {
    return source.load && source.load->opcode->space != PTX_PARAM && source.load->opcode->space != PTX_LOCAL;
}

static void add_from_test(Arena *arena, const Code *code, const PtxInstruction *test, Tests *tests) {
    Thresholds *thresholds = &tests->thresholds;
    PtxType type = test->opcode->types[0];
    for (unsigned side = 0; side < 2; side++) {
        Provenance input = trace_back(code, ptx_operand(test, 1 + side), type);
        Provenance limit = trace_back(code, ptx_operand(test, 2 - side), type);
        if (!input.load || (input.load->opcode->space != PTX_GLOBAL && input.load->opcode->space != PTX_GENERIC))
            continue;

        tests->compares_inputs |= is_from_memory(limit);
        add_threshold(arena, thresholds, constant_value(code, limit));
        if (input.may_flip_sign || limit.may_flip_sign)
            add_threshold(arena, thresholds, -constant_value(code, limit));
    }
}

static void add_from_launch(Job *job, Arena *scratch, const PtxModule *module, const Launch *launch, Tests *tests) {
    Code code = {launch, ptx_find_kernel(module, launch->info->symbol)};
    if (!code.function || code.function->problem ||
        ptx_build_flow(scratch, ptx_function_code(code.function), &code.flow))
        return;

    LIST_EACH (instruction, code.function->instructions)
        if (ptx_is(instruction, "setp") && ptx_is_real(instruction->opcode->types[0]))
            add_from_test(&job->arena, &code, instruction, tests);
}

static void add_from_unit(Job *job, const Unit *unit, Tests *tests) {
    Bytes ptx = unit->program.intermediate;
    if (!ptx.size_bytes || ptx.size_bytes > MOST_PTX_BYTES)
        return;

    Arena scratch = {0};
    Error ignored; /* code that cannot be read shows no thresholds */
    const PtxModule *module = ptx_parse(&scratch, ptx.data, unit->request.path, &ignored);
    LIST_EACH (launch, job->plan.launches)
        if (module && launch->unit == unit && !launch->host)
            add_from_launch(job, &scratch, module, launch, tests);
    arena_free(&scratch);
}

/* Floats that no draw changes, such as the borders of buckets, are the same numbers to the reference. */
static bool add_from_fixed_input(Job *job, Buffer *buffer, Thresholds *thresholds, Error *err) {
    Arena scratch = {0};
    Samples values = {0};
    bool ok = buffer_restore(buffer, (Patterns){0}, true, err) &&
              sample_values(&scratch, buffer->allocation->data, layout_lane(&buffer->layout, 0), (MemorySpan){0}, 1,
                            &values, err);

    for (size_t i = 1; ok && values.count > 1 && i <= VALUES_OF_AN_INPUT; i++)
        LIST_PUSH(&job->arena, *thresholds, values.items[values.count * i / (VALUES_OF_AN_INPUT + 1)]);
    arena_free(&scratch);
    return ok;
}

bool job_find_thresholds(Job *job, Thresholds *thresholds, Error *err) {
    Tests tests = {0};
    LIST_EACH (stated, job->plan.expectations.thresholds)
        add_threshold(&job->arena, &tests.thresholds, *stated);

    LIST_EACH (unit, job->plan.units)
        if (device_capabilities(&job->device)->language == LANGUAGE_CUDA)
            add_from_unit(job, *unit, &tests);

    LIST_EACH (each, job->plan.buffers) {
        Buffer *buffer = *each;
        bool is_fixed = buffer_can_be_nudged(buffer) && !buffer_can_be_drawn(buffer) && !buffer_is_result(buffer);
        if (tests.compares_inputs && is_fixed && layout_is_real(&buffer->layout) &&
            !add_from_fixed_input(job, buffer, &tests.thresholds, err))
            return false;
    }

    *thresholds = tests.thresholds;
    return true;
}
