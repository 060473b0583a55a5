/* What reads other programs' output must survive any damage to it; and compiles must be safe on many threads. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "base/scratch.h"
#include "compile/request.h"
#include "compile/signature/demangle.h"
#include "compile/signature/signature.h"
#include "device/toolkit.h"

#include <cmocka.h>

static Arena arena;
static Error err;
static const DeviceInfo hopper = {ROUTE_CUDA, .compute_major = 9};

static uint64_t next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> 33;
}

/* A copy with a few bytes changed, to any value or to one of `alphabet`; now and then it is cut short too. */
static Bytes mutate(Arena *scratch, Bytes original, const char *alphabet) {
    char *bytes = arena_copy(scratch, original.data, original.size_bytes);
    for (uint64_t changes = 1 + next_random() % 6; changes--;)
        bytes[next_random() % original.size_bytes] =
            (char)(alphabet ? alphabet[next_random() % strlen(alphabet)] : (char)next_random());
    size_t size_bytes = next_random() % 8 ? original.size_bytes : next_random() % original.size_bytes;
    bytes[size_bytes] = '\0';
    return (Bytes){bytes, size_bytes};
}

static const char *source(const char *text) {
    const char *path = path_join(&arena, temporary_directory(&arena, &err), "k.cu");
    assert_true(file_write_text(path, text, &err));
    return path;
}

static void need_nvrtc(void) {
    if (*toolkit_library(&arena, "nvrtc").items[0] != '/')
        skip();
}

static void damaged_cubins_and_debug_sections_are_survived(void **state) {
    (void)state;
    need_nvrtc();
    CompileRequest request = {source("enum E { A }; struct S { S *next; int a[2], b : 3; E e; }; __device__ S v;\n"
                                     "__global__ void k(S s, const float *x) { v = s; }"),
                              .debug = true};
    Program good;
    assert_true(compile_program(&arena, &request, &hopper, &good, &err));
    size_t read = 0;
    for (int round = 0; round < 1500; round++) {
        Arena scratch = {0};
        Program program = {.module.path = "k.cubin"};
        Bytes cubin = mutate(&scratch, good.module.code, NULL);
        Bytes from_ptx = debug_elf_from_ptx(&scratch, mutate(&scratch, good.intermediate, "0123456789,{}\n").data);
        if (signature_read_cubin(&scratch, cubin, &program, &err)) {
            signature_add_types(&scratch, &program, debug_info_open(&scratch, round % 2 ? cubin : from_ptx));
            read++;
        }
        arena_free(&scratch);
    }
    assert_in_range(read, 500, 1499);
}

static void damaged_names_are_survived(void **state) {
    (void)state;
    static const char name[] = "void ns::f<unsigned int, (E)1>(float4 const* const*, __half&)";
    assert_int_equal(name_fit(&arena, "f<unsigned int,(E)1>", name_split(&arena, name)), 2);
    assert_int_equal(name_fit(&arena, "s::f", name_split(&arena, name)), 0);
    for (int round = 0; round < 5000; round++) {
        Arena scratch = {0};
        const char *damaged = mutate(&scratch, (Bytes){name, strlen(name)}, "()<>,*& :").data;
        assert_true(name_fit(&scratch, damaged, name_split(&scratch, damaged)) > 0);
        const Type *type = type_from_spelling(&scratch, strchrnul(damaged, 'f'), false);
        assert_true(!type || type->size_bytes > 0);
        arena_free(&scratch);
    }
}

static void options_find_their_fields(void **state) {
    (void)state;
    CompileRequest given = {"k.cu", .standard = "c++14"}, request;
    STRINGS_ADD(&arena, &given.options, "-DA=1,2", "-I", "a b", "--std=c++20", "-Xptxas", "-v", "--maxrregcount 32",
                "-cl-mad-enable -w");
    assert_true(request_normalize(&arena, &given, &request, &err));
    assert_string_equal(request.defines.items[0], "A=1,2");
    assert_string_equal(request.include_dirs.items[0], "a b");
    assert_string_equal(request.standard, "c++20");
    assert_string_equal(strings_join(&arena, request.options, "|"), "-Xptxas=-v|--maxrregcount=32|-cl-mad-enable|-w");
}

static void host_compiler_macros_reach_the_device(void **state) {
    (void)state;
    CompileRequest given = {"k.cu"}, request;
    STRINGS_ADD(&arena, &given.options, "-DGONE", "-Xcompiler", "-DA=1,-fPIC,-I,far", "-U", "GONE",
                "--compiler-options=-Wall");
    assert_true(request_normalize(&arena, &given, &request, &err));

    assert_string_equal(strings_join(&arena, request.defines, "|"), "A=1");
    assert_string_equal(request.include_dirs.items[0], "far");
    assert_string_equal(strings_join(&arena, request.options, "|"), "-Xcompiler=-fPIC|-UGONE|-Xcompiler=-Wall");
}

typedef struct {
    const char *path, *define;
    Hash code_hash;
    bool ok;
} Variant;

static void *compile_variant(void *object) {
    Variant *variant = object;
    Arena own = {0};
    Error failure;
    Program program;
    CompileRequest request = {variant->path, .defines = {&variant->define, 1}, .line_info = true};
    variant->ok = compile_program(&own, &request, &hopper, &program, &failure) && !*program.log &&
                  starts_with(program.compiler, "nvrtc") &&
                  equal(program.kernels.items[0].parameters.items[0].name, "x");
    variant->code_hash = program.code_hash;
    arena_free(&own);
    return NULL;
}

/* The second round's threads use children that the first round's, now gone, have started, and the headers that
 * those have precompiled. */
static void threads_share_the_children_and_equal_code_hashes_alike(void **state) {
    (void)state;
    need_nvrtc();
    const char *path = source("#include <type_traits>\n__global__ void k(std::remove_const_t<int> *x) { *x = N / 2; }");
    Variant variants[] = {{path, "N=2"}, {path, "N=4"}, {path, "N=3"}, {path, "N=6"}};
    for (size_t first = 0; first < COUNT(variants); first += 2) {
        pthread_t threads[2];
        for (size_t i = 0; i < 2; i++)
            pthread_create(&threads[i], NULL, compile_variant, &variants[first + i]);
        for (size_t i = 0; i < 2; i++) {
            pthread_join(threads[i], NULL);
            assert_true(variants[first + i].ok);
        }
    }
    assert_true(hash_equal(variants[0].code_hash, variants[2].code_hash));
    assert_false(hash_equal(variants[0].code_hash, variants[1].code_hash));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_cubins_and_debug_sections_are_survived),
        cmocka_unit_test(damaged_names_are_survived),
        cmocka_unit_test(options_find_their_fields),
        cmocka_unit_test(host_compiler_macros_reach_the_device),
        cmocka_unit_test(threads_share_the_children_and_equal_code_hashes_alike),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failed;
}
