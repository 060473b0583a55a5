/* The analyses of ptx/flow.h, the printer and the linker, on PTX as any compiler writes it. */
#include "ptx/flow.h"
#include "ptx/link.h"
#include "ptx/printer.h"
#include "translate/harness.h"

static Arena arena;

/* Each instruction's line is its number in the comment. */
static const char kernel_text[] = PTX_HEADER ".entry k(.param .u32 n) { .reg .b32 t, i, limit, sum; .reg .pred p, q;\n"
                                             "    ld.param.u32 limit, [n];\n"       /* 5 */
                                             "    mov.u32 t, %tid.x;\n"             /* 6 */
                                             "    mov.u32 i, 0;\n"                  /* 7 */
                                             "again: setp.lt.u32 p, t, i;\n"        /* 8 */
                                             "    @p bra skip;\n"                   /* 9 */
                                             "    add.u32 sum, sum, i;\n"           /* 10 */
                                             "skip: add.u32 i, i, 1;\n"             /* 11 */
                                             "    setp.lt.u32 q, i, limit;\n"       /* 12 */
                                             "    @q bra again;\n"                  /* 13 */
                                             "    @p ret;\n"                        /* 14 */
                                             "    @q mov.u32 sum, 0;\n"             /* 15 */
                                             "    st.global.u32 [limit], sum; }\n"; /* 16 */
enum { T, I, LIMIT, SUM };

static const PtxModule *parse(const char *text) {
    const PtxModule *module = ptx_parse(&arena, text, "test.ptx", &err);
    SUCCEEDS(module);
    return module;
}

static PtxFlow flow_of_kernel(void) {
    PtxFlow flow;
    assert_null(ptx_build_flow(&arena, ptx_function_code(parse(kernel_text)->kernels.items[0]), &flow));
    return flow;
}

static unsigned block_at(const PtxFlow *flow, int line) {
    unsigned i = 0;
    while (flow->code.instructions[i].ptx_line != line)
        i++;
    return flow->effects[i].block;
}

static void test_loops_and_dominators(void **state) {
    (void)state;
    PtxFlow flow = flow_of_kernel();
    const PtxBlock *inside = &flow.blocks.items[block_at(&flow, 10)];
    assert_int_equal(inside->loop_first, block_at(&flow, 8));
    assert_int_equal(inside->loop_end, block_at(&flow, 14));
    assert_int_equal(inside->postdominator, block_at(&flow, 11));

    assert_true(ptx_dominates(&flow, block_at(&flow, 8), block_at(&flow, 16)));
    assert_false(ptx_dominates(&flow, block_at(&flow, 10), block_at(&flow, 11)));
    assert_true(ptx_postdominates(&flow, block_at(&flow, 14), 0));
    assert_false(ptx_postdominates(&flow, block_at(&flow, 16), 0));
}

static bool is_live(const PtxFlow *flow, unsigned reg, unsigned block) {
    PtxIndices blocks = ptx_live_blocks(ptx_start_liveness(&arena, flow, NULL), reg);
    LIST_EACH (each, blocks)
        if (*each == block)
            return true;
    return false;
}

static void test_liveness(void **state) {
    (void)state;
    PtxFlow flow = flow_of_kernel();
    assert_true(is_live(&flow, SUM, 0));
    assert_false(is_live(&flow, I, 0));
    assert_true(is_live(&flow, T, block_at(&flow, 11)));
    assert_false(is_live(&flow, T, block_at(&flow, 14)));
    assert_true(is_live(&flow, SUM, block_at(&flow, 15))); /* a guarded write may leave the old value */
}

static void test_divergence(void **state) {
    (void)state;
    PtxFlow flow = flow_of_kernel();
    bool *sources = NEW_ARRAY(&arena, bool, flow.code.instruction_count);
    for (unsigned i = 0; i < flow.code.instruction_count; i++)
        sources[i] = ptx_result_varies(&flow.code.instructions[i], true);

    PtxDivergence found = ptx_find_divergence(&arena, &flow, sources, false);
    assert_true(found.varies[T] && found.varies[SUM] && !found.varies[I]);
    assert_true(found.diverges[block_at(&flow, 10)] && found.diverges[block_at(&flow, 16)]);
    assert_false(found.diverges[block_at(&flow, 11)]);
}

static const char *print(const PtxModule *module) {
    Text text = {.arena = &arena};
    SUCCEEDS(ptx_print_module(&text, module, &err));
    return text_string(&text);
}

/* These kernels have recursion, calls through pointers, and variables that hold addresses. */
static void test_printed_code_reads_as_the_same_tree(void **state) {
    (void)state;
    const PtxModule *first = parse(compile_to_ptx(&arena, "tests/translate/kernels/race_free.cu").data);
    const PtxModule *second = parse(print(first));
    assert_true(second->from_lathe);
    assert_int_equal(first->functions.count, second->functions.count);

    for (size_t i = 0; i < first->functions.count; i++) {
        const PtxFunction *a = first->functions.items[i], *b = second->functions.items[i];
        assert_null(b->problem);
        assert_int_equal(a->instructions.count, b->instructions.count);
        assert_int_equal(a->is_address_taken, b->is_address_taken);
        for (size_t k = 0; k < a->instructions.count; k++) {
            const PtxInstruction *x = &a->instructions.items[k], *y = &b->instructions.items[k];
            assert_string_equal(x->opcode->text, y->opcode->text);
            assert_true(x->count == y->count && x->source.line == y->source.line);
            for (unsigned n = 0; n < x->count; n++)
                assert_true(x->operands[n].kind == y->operands[n].kind && x->operands[n].value == y->operands[n].value);
        }
    }

    for (size_t i = 0; i < first->variables.count; i++) {
        const PtxVariable *a = first->variables.items[i], *b = second->variables.items[i];
        assert_true(a->size_bytes == b->size_bytes && a->relocations.count == b->relocations.count);
        assert_memory_equal(a->initial.data, b->initial.data, a->initial.size_bytes);
    }
}

static void test_linking_keeps_private_names_apart(void **state) {
    (void)state;
    static const char *const files[] = {
        PTX_HEADER "  .extern .func (.param .b32 r) twice(); .global .u32 count = 1; .weak .global .u32 one;\n"
                   ".visible .entry k() { .param .b32 r; call (r), twice; red.global.add.u32 [count], 1; }",
        PTX_HEADER ".global .u32 count = 2; .weak .global .u32 one; .visible .func (.param .b32 r) twice() { ret; }",
    };
    Map imports = {0};
    Text linked = {.arena = &arena};
    for (size_t i = 0; i < COUNT(files); i++)
        ptx_find_imports(&arena, files[i], &imports);
    for (size_t i = 0; i < COUNT(files); i++)
        ptx_append(&linked, files[i], &imports, i ? "$1" : "$0");

    const PtxModule *module = parse(text_string(&linked));
    assert_int_equal(module->variables.count, 3);
    assert_int_equal(ptx_find_variable(module, "count$1")->initial.data[0], 2);
    assert_true(ptx_find_kernel(module, "k$0")->instructions.items[0].operands[1].function->is_defined);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_loops_and_dominators),
        cmocka_unit_test(test_liveness),
        cmocka_unit_test(test_divergence),
        cmocka_unit_test(test_printed_code_reads_as_the_same_tree),
        cmocka_unit_test(test_linking_keeps_private_names_apart),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
