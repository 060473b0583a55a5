/* Ten times the PTX must take about ten times the memory. With "report" it prints that, and the time, for `make bench`.
 */
#include "translate/harness.h"

#include <malloc.h>

#include "base/clock.h"

/* Each stage has a loop, a branch that varies, an early return, a shuffle and a barrier, and feeds the next. */
static const char *kernel_of(Arena *arena, unsigned stages) {
    Text ptx = {.arena = arena};
    text_format(&ptx,
                PTX_HEADER
                ".entry k(.param .u64 out) { .shared .b32 tile[256]; .reg .b64 a; .reg .b32 t, %%r<%1$u>, %%s<%1$u>;"
                ".reg .pred %%p<%1$u>; ld.param.u64 a, [out]; mov.u32 t, %%tid.x; mov.u32 %%r0, t;\n",
                stages + 1);

    for (unsigned i = 1; i <= stages; i++)
        text_format(
            &ptx,
            "loop%1$u: ld.global.u32 %%s%1$u, [a+%1$u*4]; mad.lo.u32 %%r%2$u, %%r%2$u, 3, %%s%1$u;\n"
            "setp.lt.u32 %%p%1$u, %%r%2$u, t; @%%p%1$u bra loop%1$u; setp.eq.u32 %%p%1$u, %%s%1$u, 7; @%%p%1$u ret;\n"
            "shfl.sync.bfly.b32 %%r%1$u, %%r%2$u, 1, 31, -1; setp.gt.u32 %%p%1$u, %%r%1$u, 9; @%%p%1$u st.shared.u32 "
            "[tile], %%r%1$u; bar.sync 0;\n",
            i, i - 1);

    text_add(&ptx, "}");
    return text_string(&ptx);
}

typedef struct {
    double ptx_bytes, seconds, memory_bytes;
} Cost;

static double bytes_in_use(void) {
    struct mallinfo2 info = mallinfo2();
    return (double)(info.uordblks + info.hblkhd);
}

static Cost translate(unsigned stages, KernelForm form) {
    Arena arena = {0};
    const char *text = kernel_of(&arena, stages);
    Cost before = {0, clock_seconds(), bytes_in_use()};

    const PtxModule *module = ptx_parse(&arena, text, "t.ptx", &err);
    TranslateTarget target = {.has_inline_ptx = form == FORM_DIRECT, .windows = 1, .block = {256, 1, 1}, .form = form};
    TranslatedKernel result;
    SUCCEEDS(module && translate_kernel(&arena, module, module->kernels.items[0], &target, &result, &err));

    Cost cost = {(double)strlen(text), clock_seconds() - before.seconds, bytes_in_use() - before.memory_bytes};
    arena_free(&arena);
    return cost;
}

static void test_memory_grows_in_line(void **state) {
    (void)state;
    for (KernelForm form = FORM_DIRECT; form <= FORM_STEPS; form++)
        assert_true(translate(1000, form).memory_bytes <= 13 * translate(100, form).memory_bytes);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_memory_grows_in_line)};
    if (argc < 2 || !equal(argv[1], "report"))
        return cmocka_run_group_tests(tests, NULL, NULL);

    for (KernelForm form = FORM_DIRECT; form <= FORM_LOOPS; form++)
        for (unsigned stages = 100; stages <= 10000; stages *= 10) {
            Cost cost = translate(stages, form);
            printf("  for a %s %8.0f KB %9.1f ms %8.1f MB\n", form == FORM_DIRECT ? "GPU" : "CPU", cost.ptx_bytes / 1e3,
                   cost.seconds * 1e3, cost.memory_bytes / 1e6);
        }
    return 0;
}
