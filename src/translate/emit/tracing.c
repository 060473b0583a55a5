/* The calls into library/trace.cl by which a traced kernel records what it does, and what each site is known to be. */
#include "translate/emit/emit.h"
#include "translate/trace/sites.h"

/* An asynchronous copy reads through an instruction that is not part of the code. */
static bool is_in_code(const Translation *t, const PtxInstruction *instruction) {
    return (uintptr_t)instruction - (uintptr_t)t->code.items < t->code.count * sizeof *instruction;
}

static unsigned add_site(Translation *t, TraceSite site) {
    site.loc = ptx_locate(t->module, t->current);
    if (is_in_code(t, t->current))
        site.position = t->current - t->code.items;
    if (t->result->trace_sites.count == MAX_TRACE_SITES)
        reject_kernel(t, "it has too many accesses to trace");

    LIST_PUSH(t->arena, t->result->trace_sites, site);
    return t->result->trace_sites.count - 1;
}

static TraceSite describe_access(const Translation *t, PtxSpace space, unsigned size_bytes) {
    const PtxInstruction *instruction = t->current;
    TraceSite site = {.kind = ptx_is(instruction, "ld") ? SITE_LOAD : SITE_STORE};
    if (is_in_code(t, instruction))
        site = site_of_access(&t->flow, instruction - t->code.items);

    site.space = space;
    site.size_bytes = size_bytes;
    return site;
}

/* The calls */

const char *traced_pointer(Translation *t, PtxSpace space, const char *address, unsigned size_bytes,
                           const char *pointer) {
    TraceSite site = describe_access(t, space, size_bytes);
    Strings flags = {0};
    if (space == PTX_SHARED && site.kind != SITE_LOAD)
        LIST_PUSH(t->arena, flags, "TRACE_WRITES_SHARED");
    if (site.is_volatile || site.kind == SITE_ATOMIC)
        LIST_PUSH(t->arena, flags, "TRACE_SIGNALS");

    const char *rest = code_format(t, "%s, thread, %u, %u, %s, %d", address, add_site(t, site), size_bytes,
                                   flags.count ? strings_join(t->arena, flags, " | ") : "0", site.kind == SITE_STORE);
    if (space == PTX_SHARED)
        return code_format(t, "trace_shared(trace, %s)", rest);
    return code_format(t, "trace_global(trace, %s, %s)", pointer, rest);
}

void emit_trace_start(Translation *t) {
    if (!t->target->is_traced)
        return;

    emit_line(t, "Trace traced, *trace = &traced;");
    emit_line(t, "start_trace(trace, trace_header, traced_block, traced_block_count, shared,");
    emit_line(t, "            SHARED_BYTES + parameters->dynamic_shared_bytes);");
    emit_line(t, "exchange->releases = 0;");
    emit_line(t, "exchange->absent_lane_value = trace_header->absent_lane_value;");
}

void emit_trace_stored(Translation *t) {
    if (t->target->is_traced && accessed_spaces(t, t->current) & (IN_GLOBAL | IN_SHARED))
        emit_line(t, "trace_stored(trace);");
}

void emit_trace_fence(Translation *t) {
    if (t->target->is_traced && !ptx_has(t->current, "cta"))
        emit_line(t, "trace_event(trace, thread, %u, 0, 0);", add_site(t, (TraceSite){SITE_FENCE}));
}

/* Whether one record can stand for all threads. */
static bool is_traced_at_once(const Translation *t, const BasicBlock *block) {
    if (block->diverges)
        return false;
    return block->sync == SYNC_BARRIER || (t->threads % 32 == 0 && names_whole_warp(first_instruction(t, block)));
}

void emit_trace_arrival(Translation *t, const BasicBlock *block, const char *mask, const char *request) {
    if (is_traced_at_once(t, block))
        return;

    unsigned site = add_site(t, (TraceSite){SITE_WARP, .is_shuffle = ptx_is(t->current, "shfl")});
    emit_line(t, "trace_event(trace, thread, %u, %s, %s %% 32);", site, mask, request);
}

void emit_trace_sync(Translation *t, const BasicBlock *block) {
    if (!t->target->is_traced || block->sync < SYNC_WARP)
        return;

    t->current = first_instruction(t, block);
    if (block->sync == SYNC_BARRIER && block->diverges)
        emit_line(t, "trace_release(trace, %u, exchange->releases);", add_site(t, (TraceSite){SITE_BARRIER}));
    else if (block->sync == SYNC_BARRIER)
        emit_line(t, "trace_barrier(trace, %u);", add_site(t, (TraceSite){SITE_BARRIER}));
    else if (is_traced_at_once(t, block))
        emit_line(t, "trace_all_warps(trace, %u);", add_site(t, (TraceSite){SITE_ALL_WARPS}));
}
