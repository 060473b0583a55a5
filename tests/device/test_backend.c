/* One suite for opencl_backend and, with the argument "cuda", for cuda_backend. It runs from the project's root. */
#include <pthread.h>

#include "device/harness.h"

static bool launch(const char *name, const char *symbol, LaunchShape shape, const KernelArg *args, size_t count) {
    Kernel *kernel = backend->find_kernel(device, module, is_cuda ? symbol : name, &err);
    return kernel && backend->launch(device, NULL, kernel, &shape, args, count, &err);
}

static bool add(LaunchShape shape, const Memory *out, size_t offset_bytes, const Memory *in, int count) {
    KernelArg args[] = {{ARG_MEMORY, .memory = out, offset_bytes}, {ARG_MEMORY, .memory = in}, {ARG_BYTES, &count, 4}};
    return launch("add", "_Z3addPiPKii", shape, args, COUNT(args));
}

static const LaunchShape one_warp = {{1, 1, 1}, {32, 1, 1}};

static void fills_and_copies_stay_within_their_range(void **state) {
    (void)state;
    enum { SIZE = 3 << 19 };
    Memory memory = upload(NULL, SIZE), other = upload(NULL, SIZE);
    for (size_t width = 1; width <= 8; width *= 2) {
        MUST(backend->fill(device, NULL, &memory, 0, SIZE, "-", 1, &err));
        MUST(backend->fill(device, NULL, &memory, 8, SIZE - 24, "abcdefgh", width, &err));
        MUST(backend->copy(device, NULL, &other, 0, &memory, 0, SIZE, &err));
        const char *bytes = download(&other);
        size_t right = 0;
        while (right < SIZE && bytes[right] == (right < 8 || right >= SIZE - 16 ? '-' : "abcdefgh"[right % width]))
            right++;
        assert_int_equal(right, SIZE);
    }
    backend->release(device, &memory);
    backend->release(device, &other);
}

enum { SLICE_BYTES = 2 << 20, SLICES = 4 };

typedef struct {
    const Memory *memory;
    char *pinned;
    size_t index;
    bool ok;
} Slice;

static void *write_slice(void *object) {
    Slice *slice = object;
    Error own;
    char *bytes = memset(slice->pinned + slice->index * SLICE_BYTES, 'a' + (int)slice->index, SLICE_BYTES);
    slice->ok = backend->write(device, slice->memory, slice->index * SLICE_BYTES, bytes, SLICE_BYTES, &own);
    return NULL;
}

static void threads_write_at_once_after_earlier_work(void **state) {
    (void)state;
    Memory memory = upload(NULL, SLICES * SLICE_BYTES);
    char *pinned = backend->allocate_pinned(device, memory.size_bytes, &err);
    MUST(pinned && backend->fill(device, NULL, &memory, 0, memory.size_bytes, "-", 1, &err));
    pthread_t threads[SLICES];
    Slice slices[SLICES];
    for (size_t i = 0; i < SLICES; i++) {
        slices[i] = (Slice){&memory, pinned, i};
        pthread_create(&threads[i], NULL, write_slice, &slices[i]);
    }
    for (size_t i = 0; i < SLICES; i++) {
        pthread_join(threads[i], NULL);
        assert_true(slices[i].ok);
    }
    assert_memory_equal(download(&memory), pinned, memory.size_bytes);
    backend->release_pinned(device, pinned);
    backend->release(device, &memory);
}

static void a_kernel_writes_at_an_offset(void **state) {
    (void)state;
    Memory in = upload((int[]){1, 2, 3}, 12), out = upload(arena_alloc(&arena, 8192), 8192), bias;
    if (is_cuda)
        MUST(backend->find_variable(device, module, "bias", &bias, &err) &&
             backend->write(device, &bias, 0, &(int){100}, 4, &err));
    MUST(add(one_warp, &out, 4096, &in, 3));
    int extra = is_cuda ? 100 : 0;
    assert_memory_equal((int *)download(&out) + 1023, ((int[]){0, 4 + extra, 5 + extra, 6 + extra, 0}), 20);
    backend->release(device, &in);
    backend->release(device, &out);
}

static void shared_memory_goes_up_to_the_limit(void **state) {
    (void)state;
    Memory out = upload(NULL, 128);
    size_t size_bytes = MIN(device->info.max_shared_bytes - (is_cuda ? 0 : 1024), 1 << 18);
    int last = (int)(size_bytes / 4 - 1);
    KernelArg args[] = {{ARG_MEMORY, .memory = &out}, {ARG_BYTES, &last, 4}, {ARG_LOCAL, NULL, size_bytes}};
    LaunchShape shape = one_warp;
    shape.shared_bytes = is_cuda ? size_bytes : 0;
    MUST(launch("far_shared", "_Z10far_sharedPii", shape, args, is_cuda ? 2 : 3));
    assert_int_equal(((int *)download(&out))[1], 30);
    *(is_cuda ? &shape.shared_bytes : &args[2].size_bytes) = device->info.max_shared_bytes + 4;
    REFUSED(launch("far_shared", "_Z10far_sharedPii", shape, args, is_cuda ? 2 : 3), "too much shared memory");
    backend->release(device, &out);
}

static void what_does_not_fit_is_named(void **state) {
    (void)state;
    Memory memory;
    REFUSED(backend->allocate(device, (size_t)1 << 45, &memory, &err), "too little device memory for 32");
    REFUSED(add((LaunchShape){{1, 1, 1}, {1024, 1024, 1}}, NULL, 0, NULL, 0), "the block is too large: 1048576");
    REFUSED(add((LaunchShape){{0, 1, 1}, {1, 1, 1}}, NULL, 0, NULL, 0), "the grid is empty");
    REFUSED(add((LaunchShape){{1 << 20, 1, 1}, {32, 1, 1}, .cooperative = true}, NULL, 0, NULL, 0), "cooperative");
    REFUSED(backend->find_kernel(device, module, "absent", &err), "no kernel 'absent'");
}

static Memory upload_counting(void) {
    float values[32];
    for (int i = 0; i < 32; i++)
        values[i] = (float)i;
    return upload(values, sizeof values);
}

static View *view_of(ViewShape shape) {
    View *view = backend->create_view(device, &shape, &err);
    MUST(view);
    return view;
}

static void images_are_filtered_and_written(void **state) {
    (void)state;
    Memory in = upload_counting(), target = upload_counting(), out = upload_counting();
    ViewShape plane = {
        is_cuda ? VIEW_TEXTURE : VIEW_IMAGE, &in, 0, SCALAR_F32, 1, 2, {4, 4}, {32}, .linear_filter = true};
    ViewShape surface = {is_cuda ? VIEW_SURFACE : VIEW_IMAGE, &target, 0, SCALAR_F32, 1, 2, {4, 4}, {32}};
    View *views[] = {view_of(is_cuda ? (ViewShape){VIEW_TEXTURE, &in, 0, SCALAR_F32, 1, 1, {32}} : plane),
                     view_of(is_cuda ? plane : (ViewShape){VIEW_SAMPLER, .linear_filter = true}), view_of(surface)};
    KernelArg args[] = {{ARG_MEMORY, .memory = &out}, views[0]->arg, views[1]->arg, views[2]->arg};
    MUST(launch("fetch", "_Z5fetchPfyyy", (LaunchShape){{1, 1, 1}, {1, 1, 1}}, args, COUNT(args)));
    MUST(backend->sync_view(device, views[2], true, &err));
    const float *fetched = download(&out);
    assert_true(fetched[1] == 9.5f && (!is_cuda || fetched[0] == 5));
    assert_memory_equal((float *)download(&target) + 9, ((float[]){9, -1, 11, 12}), 16);
    plane.extent[1] = 5;
    REFUSED(backend->create_view(device, &plane, &err), "more than its buffer has");
    for (size_t i = 0; i < COUNT(views); i++)
        backend->release_view(device, views[i]);
    backend->release(device, &in);
    backend->release(device, &target);
    backend->release(device, &out);
}

static void the_timer_sees_its_own_span_alone(void **state) {
    (void)state;
    Memory memory = upload(NULL, 64 << 20);
    for (int sample = 0; sample < 20; sample++) {
        Timeline timeline;
        MUST(backend->fill(device, NULL, &memory, 0, device->info.is_gpu ? memory.size_bytes : 128, "", 1, &err));
        MUST(backend->timer_start(device, sample % 2, &err));
        MUST(add(one_warp, &memory, 0, &memory, 32) && add(one_warp, &memory, 0, &memory, 32));
        MUST(backend->fill(device, NULL, &memory, 0, 128, "", 1, &err) &&
             backend->timer_stop(device, &arena, &timeline, &err));
        assert_string_equal(timeline.method, !is_cuda                ? "opencl-events"
                                             : getenv("LATHE_TIMER") ? "gated-events"
                                                                     : "cupti");
        assert_int_equal(timeline.intervals.count, 3);
        const Interval *spans = timeline.intervals.items;
        assert_true(spans[0].start_ns < spans[0].end_ns && spans[0].start_ns < spans[1].start_ns &&
                    spans[1].end_ns <= spans[2].end_ns);
    }
    backend->release(device, &memory);
}

static void clusters_and_cooperative_launches_run(void **state) {
    (void)state;
    Memory out = upload(NULL, 128);
    MUST(add((LaunchShape){{64, 1, 1}, {32, 1, 1}, .cooperative = true}, &out, 0, &out, 1));
    if (device->info.compute_major < 9) {
        REFUSED(add((LaunchShape){{2, 1, 1}, {1, 1, 1}, {2, 1, 1}}, &out, 0, &out, 1), "clusters need Hopper");
        backend->release(device, &out);
        return;
    }

    KernelArg arg = {ARG_MEMORY, .memory = &out};
    MUST(launch(NULL, "_Z12cluster_rankPi", (LaunchShape){{32, 1, 1}, {1, 1, 1}, {16, 1, 1}}, &arg, 1));
    assert_memory_equal((int *)download(&out) + 14, ((int[]){14, 15, 0, 1}), 16);
    REFUSED(launch(NULL, "_Z12cluster_rankPi", (LaunchShape){{3, 1, 1}, {1, 1, 1}, {2, 1, 1}}, &arg, 1),
            "clusters of 2");
    backend->release(device, &out);
}

static void a_tensor_map_loads_its_box(void **state) {
    (void)state;
    if (device->info.compute_major < 9)
        skip();

    Memory in = upload_counting(), out = upload(NULL, 32);
    View *map = view_of((ViewShape){VIEW_TENSOR_MAP, &in, 0, SCALAR_F32, 1, 2, {8, 4}, {32}, .box = {4, 2}});
    KernelArg args[] = {{ARG_MEMORY, .memory = &out}, map->arg};
    MUST(launch(NULL, "_Z9load_tilePf9TensorMap", (LaunchShape){{1, 1, 1}, {1, 1, 1}}, args, COUNT(args)));
    assert_memory_equal(download(&out), ((float[]){12, 13, 14, 15, 20, 21, 22, 23}), 32);
    backend->release_view(device, map);
    backend->release(device, &in);
    backend->release(device, &out);
}

static void neighbours_get_the_addresses_that_they_ask_for(void **state) {
    (void)state;
    const uint64_t address = 0x7a0001f00200;
    Memory small, large;
    for (int round = 0; round < 2; round++) {
        MUST(backend->allocate_at(device, address, 512, &small, &err));
        MUST(backend->allocate_at(device, address + 512, 40 << 20, &large, &err));
        assert_true(small.address == address && large.address == address + 512);
        MUST(backend->fill(device, NULL, &large, 0, large.size_bytes, &(int){7}, 4, &err));
        backend->release(device, &small);
        const int *values = download(&large);
        assert_true(values[0] == 7 && values[large.size_bytes / 4 - 1] == 7);
        backend->release(device, &large);
    }
}

/* Last, since it spoils the context. */
static void a_failed_assert_is_named(void **state) {
    (void)state;
    MUST(launch(NULL, "_Z6insisti", (LaunchShape){{1, 1, 1}, {1, 1, 1}}, &(KernelArg){ARG_BYTES, &(int){0}}, 1));
    REFUSED(backend->finish(device, &err), "assert failed");
}

int main(int argc, char **argv) {
    enum { CUDA_ONLY = 4 };
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fills_and_copies_stay_within_their_range),
        cmocka_unit_test(threads_write_at_once_after_earlier_work),
        cmocka_unit_test(a_kernel_writes_at_an_offset),
        cmocka_unit_test(shared_memory_goes_up_to_the_limit),
        cmocka_unit_test(what_does_not_fit_is_named),
        cmocka_unit_test(images_are_filtered_and_written),
        cmocka_unit_test(the_timer_sees_its_own_span_alone),
        cmocka_unit_test(clusters_and_cooperative_launches_run),
        cmocka_unit_test(a_tensor_map_loads_its_box),
        cmocka_unit_test(neighbours_get_the_addresses_that_they_ask_for),
        cmocka_unit_test(a_failed_assert_is_named),
    };
    route = argc > 1 && equal(argv[1], "cuda") ? ROUTE_CUDA : ROUTE_OPENCL;
    return _cmocka_run_group_tests("backend", tests, COUNT(tests) - (route == ROUTE_CUDA ? 0 : CUDA_ONLY),
                                   open_everything, close_everything);
}
