/* Host functions: finding, describing and calling them. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "base/scratch.h"
#include "compile/host/host.h"
#include "device/toolkit.h"

#include <cmocka.h>

static Arena arena;
static Error err;
static const char *folder;

static const char *source(const char *name, const char *text) {
    const char *path = path_join(&arena, folder, name);
    assert_true(file_write_text(path, text, &err));
    return path;
}

static bool build_for(Route route, const char *path, const char *name, HostFunction *function) {
    CompileRequest request = {path};
    assert_true(language_of_file(path, &request.language));
    if (name)
        LIST_PUSH(&arena, request.kernels, name);
    STRINGS_ADD(&arena, &request.defines, "PAIR=2, 3");
    return host_compile(&arena, &request, &(DeviceInfo){route, .compute_major = 9}, function, &err) &&
           host_load(function, NULL, &err);
}

static HostFunction build(const char *path, const char *name) {
    HostFunction function;
    if (!build_for(ROUTE_OPENCL, path, name, &function))
        assert_string_equal(err.message, "");
    return function;
}

static void assert_refused(Route route, const char *path, const char *name, Status status, const char *words) {
    HostFunction function;
    assert_false(build_for(route, path, name, &function));
    if (!strstr(err.message, words))
        assert_string_equal(err.message, words);
    assert_int_equal(err.status, status);
}

static void the_only_external_function_is_found_and_called(void **state) {
    (void)state;
    const char *path =
        source("a $(file).c", "#include <math.h>\n"
                              "typedef struct { char tag; double x; float y[2]; } Point;\n"
                              "static int second(int a, int b) { return b; }\n"
                              "double norm(Point p, short n) { return pow(p.x + p.y[1], n) + second(PAIR); }\n"
                              "int main(void) { return 0; }\n");
    HostFunction function = build(path, NULL);
    assert_string_equal(function.name, "norm");
    assert_string_equal(function.parameters.items[1].name, "n");
    struct {
        char tag;
        double x;
        float y[2];
    } point = {0, 1, {0, 2}};
    double result;
    assert_true(host_call(&function, (void *[]){&point, &(short){2}}, &result, &err));
    assert_true(result == 12);
    assert_string_equal(build(path, "second").parameters.items[1].name, "b");
    assert_refused(ROUTE_OPENCL, path, "nrom", STATUS_BAD_INPUT, "did you mean 'norm'");
}

static void templates_namespaces_and_overloads_are_told_apart(void **state) {
    (void)state;
    const char *path = source("b.cpp", "namespace ns {\n"
                                       "template <class T, int N> T times(T x) { return N * x; }\n"
                                       "long pick(int whole) { return 1; }\n"
                                       "long pick(const float *reals) { return 2; }\n"
                                       "long twin(int other) { return 1; }\n}\n");
    HostFunction function = build(path, "ns::times<double, 3>");
    double real;
    assert_true(host_call(&function, (void *[]){&(double){1.5}}, &real, &err) && real == 4.5);
    assert_string_equal(build(path, "pick(const float *)").parameters.items[0].name, "reals");
    assert_string_equal(build(path, "twin").parameters.items[0].name, "other");
    assert_refused(ROUTE_OPENCL, path, "pick", STATUS_BAD_INPUT, "ns::pick(float const*)");
}

static void faults_of_the_source_are_named(void **state) {
    (void)state;
    assert_refused(ROUTE_OPENCL, source("c.c", "void f(void) {\n    oops;\n}\n"), "f", STATUS_COMPILE_FAILED, "c.c:2:");
    assert_refused(ROUTE_OPENCL, source("d.c", "void absent(void);\nvoid f(void) { absent(); }\n"), "f",
                   STATUS_COMPILE_FAILED, "absent");
    assert_refused(ROUTE_OPENCL, source("e.c", "union U { int i; float f; };\nvoid f(union U u) {}\n"), "f",
                   STATUS_BAD_INPUT, "cannot pass 'U u'");
}

static void check_program_with_main(Route route) {
    HostFunction function;
    if (!build_for(route, "tests/compile/host.cu", "scale_cpu", &function))
        assert_string_equal(err.message, "");
    float out[2], *to = out, *from = (float[]){1, 2};
    uint64_t unused;
    /* Without a GPU, NVIDIA's runtime has an error to report as soon as it is asked. */
    assert_true(host_call(&function, (void *[]){&to, &from, &(int){2}, &(float){3}}, &unused, &err) ||
                route == ROUTE_CUDA);
    assert_true(out[0] == 3 && out[1] == 6 && function.parameters.items[1].type->element->is_const);
    assert_refused(route, "tests/compile/host.cu", "kernel", STATUS_BAD_INPUT, "that is a kernel");
}

static void nvcc_takes_a_static_function_from_a_program(void **state) {
    (void)state;
    if (!toolkit_program(&arena, "nvcc"))
        skip();
    check_program_with_main(ROUTE_CUDA);
}

static void clang_takes_a_static_function_from_a_program(void **state) {
    (void)state;
    check_program_with_main(ROUTE_TRANSLATED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_only_external_function_is_found_and_called),
        cmocka_unit_test(templates_namespaces_and_overloads_are_told_apart),
        cmocka_unit_test(faults_of_the_source_are_named),
        cmocka_unit_test(nvcc_takes_a_static_function_from_a_program),
        cmocka_unit_test(clang_takes_a_static_function_from_a_program),
    };
    folder = temporary_directory(&arena, &err);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failed;
}
