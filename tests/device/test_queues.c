/* Queues, events, the timer's steps and imported memory: on both OpenCL routes, or with the argument "cuda" on the
 * CUDA driver. */
#include "device/cuda/constants.h"
#include "device/cuda/driver.h"
#include "device/harness.h"
#include "device/import.h"

/* Some milliseconds on any device, so that the host gets well ahead. */
enum { SLOW_ROUNDS = 2000000 };

static uint32_t churned(uint32_t value, int rounds) {
    for (int i = 0; i < rounds; i++)
        value = (value ^ value >> 7) * 69069 + 1;
    return value;
}

static void churn(DeviceQueue *queue, const Memory *memory, int rounds) {
    Kernel *kernel = backend->find_kernel(device, module, is_cuda ? "_Z5churnPji" : "churn", &err);
    KernelArg args[] = {{ARG_MEMORY, .memory = memory}, {ARG_BYTES, &rounds, sizeof rounds}};
    MUST(kernel &&
         backend->launch(device, queue, kernel, &(LaunchShape){{1, 1, 1}, {1, 1, 1}}, args, COUNT(args), &err));
}

static Memory upload_word(uint32_t word) {
    return upload(&word, sizeof word);
}

static uint32_t take_word(Memory *memory) {
    uint32_t word = *(uint32_t *)download(memory);
    backend->release(device, memory);
    return word;
}

static DeviceQueue *new_queue(void) {
    DeviceQueue *queue = backend->create_queue(device, &err);
    MUST(queue);
    return queue;
}

/* The event is released at once, which must not undo the wait. */
static void order(DeviceQueue *earlier, DeviceQueue *later) {
    DeviceEvent *event = backend->create_event(device, &err);
    MUST(event && backend->record_event(device, earlier, event, &err));
    MUST(backend->wait_event(device, later, event, &err));
    backend->release_event(device, event);
}

static void events_order_the_work_of_queues(void **state) {
    (void)state;
    Memory first = upload_word(0), second = upload_word(0);
    DeviceQueue *one = new_queue(), *two = new_queue();

    MUST(backend->fill(device, one, &first, 0, 4, &(uint32_t){5}, 4, &err));
    churn(one, &first, SLOW_ROUNDS);
    order(one, two);
    MUST(backend->copy(device, two, &second, 0, &first, 0, 4, &err));
    churn(two, &second, SLOW_ROUNDS);
    order(two, NULL);
    churn(NULL, &second, 1);

    assert_int_equal(take_word(&second), churned(5, 2 * SLOW_ROUNDS + 1));
    assert_int_equal(take_word(&first), churned(5, SLOW_ROUNDS));
    backend->release_queue(device, one);
    backend->release_queue(device, two);
}

static void reads_and_writes_wait_for_every_queue(void **state) {
    (void)state;
    Memory memory = upload_word(1);
    DeviceQueue *queue = new_queue();

    churn(queue, &memory, SLOW_ROUNDS);
    MUST(backend->write(device, &memory, 0, &(uint32_t){2}, 4, &err));
    churn(queue, &memory, SLOW_ROUNDS);

    assert_int_equal(take_word(&memory), churned(2, SLOW_ROUNDS));
    backend->release_queue(device, queue);
}

static void an_event_that_was_never_recorded_holds_nothing_back(void **state) {
    (void)state;
    DeviceQueue *queue = new_queue();
    DeviceEvent *event = backend->create_event(device, &err);

    MUST(event && backend->wait_event(device, queue, event, &err));
    MUST(backend->finish_queue(device, queue, &err));

    backend->release_event(device, event);
    backend->release_queue(device, queue);
}

static Interval only_interval(const Timeline *timeline, uint32_t step) {
    Interval found = {0};
    size_t count = 0;
    LIST_EACH (interval, timeline->intervals)
        if (interval->step == step) {
            found = *interval;
            count++;
        }

    assert_int_equal(count, 1);
    return found;
}

/* The steps start in another order than they are queued in: 2 waits for 0, and 1 for nothing. */
static void intervals_keep_their_steps_where_queues_overlap(void **state) {
    (void)state;
    Memory slow = upload_word(1), quick = upload_word(1);
    DeviceQueue *one = new_queue(), *two = new_queue();

    for (int sample = 0; sample < 4; sample++) {
        Timeline timeline;
        MUST(backend->timer_start(device, sample > 0, &err));
        churn(one, &slow, SLOW_ROUNDS);
        order(one, NULL);
        backend->timer_step(device, 2);
        MUST(backend->fill(device, NULL, &slow, 0, 4, "", 1, &err));
        backend->timer_step(device, 1);
        churn(two, &quick, 1);
        MUST(backend->timer_stop(device, &arena, &timeline, &err));

        Interval steps[] = {only_interval(&timeline, 0), only_interval(&timeline, 1), only_interval(&timeline, 2)};
        assert_int_equal(timeline.intervals.count, COUNT(steps));
        assert_true(steps[0].start_ns < steps[0].end_ns && steps[0].end_ns <= steps[2].start_ns + 2);
        if (route == ROUTE_CUDA && sample > 0)
            assert_true(steps[1].start_ns < steps[0].end_ns);
    }

    backend->release_queue(device, one);
    backend->release_queue(device, two);
    backend->release(device, &slow);
    backend->release(device, &quick);
}

static void host_memory_is_copied_back_unless_it_is_read_only(void **state) {
    (void)state;
    for (int is_read_only = 0; is_read_only < 2; is_read_only++) {
        uint32_t words[3] = {7, 8, 9};
        Import import = {&words[1], sizeof words[1], .is_read_only = is_read_only};

        MUST(import_begin(device, &import, &err));
        churn(NULL, &import.memory, 3);
        MUST(import_end(device, &import, &err));

        assert_memory_equal(words, ((uint32_t[]){7, is_read_only ? 8 : churned(8, 3), 9}), sizeof words);
    }
}

static void what_is_not_device_memory_is_refused(void **state) {
    (void)state;
    uint32_t word;
    Import import = {&word, sizeof word, .is_on_device = true};
    REFUSED(import_begin(device, &import, &err), route == ROUTE_CUDA ? "not device memory" : "through OpenCL");
}

/* The driver's own calls stand for another library in the process. */
static void foreign_memory_is_used_in_place_on_a_foreign_stream(void **state) {
    (void)state;
    if (route != ROUTE_CUDA)
        skip();

    CuAddress address;
    CuStream stream;
    assert_false(cuda.MemAlloc(&address, 8));
    assert_false(cuda.StreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    Import import = {(void *)(address + 4), 4, .is_on_device = true};
    DeviceQueue *queue = backend->import_queue(device, stream, &err);
    MUST(queue && import_begin(device, &import, &err));

    uint32_t words[2];
    assert_false(cuda.MemsetD32Async(address, 6, 2, stream));
    churn(queue, &import.memory, SLOW_ROUNDS);
    backend->release_queue(device, queue);
    MUST(import_end(device, &import, &err));
    assert_false(cuda.MemcpyDtoHAsync(words, address, sizeof words, stream) || cuda.StreamSynchronize(stream));

    assert_memory_equal(words, ((uint32_t[]){6, churned(6, SLOW_ROUNDS)}), sizeof words);
    assert_false(cuda.StreamDestroy(stream) || cuda.MemFree(address));
}

static void foreign_work_belongs_to_the_step_that_queued_it(void **state) {
    (void)state;
    if (route != ROUTE_CUDA)
        skip();

    Memory memory = upload_word(1);
    Timeline timeline;
    MUST(backend->timer_start(device, true, &err));
    churn(NULL, &memory, 1);
    backend->timer_step(device, 1);
    assert_false(cuda.MemsetD32Async(memory.address, 0, 1, NULL));
    backend->timer_step(device, 2);
    churn(NULL, &memory, 1);
    MUST(backend->timer_stop(device, &arena, &timeline, &err));

    Interval foreign = only_interval(&timeline, 1);
    assert_true(foreign.start_ns < foreign.end_ns);
    assert_true(only_interval(&timeline, 0).start_ns < foreign.start_ns);
    assert_true(foreign.start_ns < only_interval(&timeline, 2).start_ns);
    backend->release(device, &memory);
}

static int run_on(Route chosen) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_order_the_work_of_queues),
        cmocka_unit_test(reads_and_writes_wait_for_every_queue),
        cmocka_unit_test(an_event_that_was_never_recorded_holds_nothing_back),
        cmocka_unit_test(intervals_keep_their_steps_where_queues_overlap),
        cmocka_unit_test(host_memory_is_copied_back_unless_it_is_read_only),
        cmocka_unit_test(what_is_not_device_memory_is_refused),
        cmocka_unit_test(foreign_memory_is_used_in_place_on_a_foreign_stream),
        cmocka_unit_test(foreign_work_belongs_to_the_step_that_queued_it),
    };
    route = chosen;
    return cmocka_run_group_tests_name(route_name(route), tests, open_everything, close_everything);
}

int main(int argc, char **argv) {
    if (argc > 1 && equal(argv[1], "cuda"))
        return run_on(ROUTE_CUDA);
    return run_on(ROUTE_OPENCL) + run_on(ROUTE_TRANSLATED);
}
