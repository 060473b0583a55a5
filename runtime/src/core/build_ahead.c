#include "core/build_ahead.h"

#include <string.h>

#include "base/cache.h"
#include "core/kernel.h"

/* A program that launches more is a test suite or a search, whose time goes into building either way. */
enum { MAX_SHAPES = 128, MAX_COMMAND_LINE_BYTES = 1 << 20 };

/* A program with more kernels is unlikely to launch them all in one run, and each that it does not wastes a build. */
enum { MAX_EXPECTED_KERNELS = 16 };

typedef struct {
    Hash name;
    uint32_t image;        /* counted from the oldest, since static kernels of several files may have one name */
    uint32_t newest_image; /* at the launch */
    uint32_t block[3], padding;
} KernelShape;

static KernelShape shapes[MAX_SHAPES];
static size_t shape_count;
static Hash program_key, run_key;
static bool has_read_cache;

static uint32_t position_of(const CodeImage *image) {
    uint32_t position = 0;
    for (image = image->next; image; image = image->next)
        position++;
    return position;
}

static Hash hash_of_name(const ImageSymbol *symbol) {
    Hash name = {0};
    hash_add_string(&name, symbol->name);
    return name;
}

static void read_cache(void) {
    Arena arena = {0};
    Bytes command_line, stored;
    Error ignored;
    hash_add_stamp(&program_key, path_absolute(&arena, "/proc/self/exe"));
    run_key = program_key;
    if (file_read(&arena, "/proc/self/cmdline", MAX_COMMAND_LINE_BYTES, &command_line, &ignored))
        hash_add(&run_key, command_line.data, command_line.size_bytes);

    if (cache_load(&arena, "shapes", run_key, &stored) && stored.size_bytes <= sizeof shapes) {
        memcpy(shapes, stored.data, stored.size_bytes);
        shape_count = stored.size_bytes / sizeof *shapes;
    }
    has_read_cache = true;
    arena_free(&arena);
}

void build_ahead_expect(const ExpectedBlock *start, const ExpectedBlock *end) {
    if (end - start > MAX_EXPECTED_KERNELS)
        return;

    for (const ExpectedBlock *expected = start; expected < end; expected++) {
        ImageSymbol *symbol = symbol_find(expected->stub);
        if (symbol)
            memcpy(symbol->expected_block, expected->block, sizeof symbol->expected_block);
    }
}

void build_ahead_note(ImageSymbol *symbol, const uint32_t block[3]) {
    if (!has_read_cache || !symbol->image->owner || !memcmp(symbol->latest_block, block, sizeof symbol->latest_block))
        return;
    memcpy(symbol->latest_block, block, sizeof symbol->latest_block);

    KernelShape shape = {
        hash_of_name(symbol), position_of(symbol->image), position_of(images_first()), {block[0], block[1], block[2]}};
    for (size_t i = 0; i < shape_count; i++)
        if (!memcmp(&shapes[i], &shape, sizeof shape))
            return;

    if (shape_count < MAX_SHAPES) {
        shapes[shape_count++] = shape;
        cache_store("shapes", run_key, shapes, shape_count * sizeof *shapes);
        if (shape_count <= MAX_EXPECTED_KERNELS + 1) /* one more marks a run as too long to guess from */
            cache_store("shapes", program_key, shapes, shape_count * sizeof *shapes);
    }
}

static ImageSymbol *find_kernel(const KernelShape *shape) {
    /* A static constructor may open the device before all files have registered, and they must be linked together. */
    CodeImage *image = images_first();
    if (!image || position_of(image) != shape->newest_image)
        return NULL;

    for (uint32_t position = shape->newest_image; image && position != shape->image; position--)
        image = image->next;

    ImageSymbol *symbol = image && image->owner ? image->symbols : NULL;
    while (symbol && !(symbol->is_kernel && hash_equal(hash_of_name(symbol), shape->name)))
        symbol = symbol->next;
    return symbol;
}

/* A failure comes again at the launch, where it can be reported. */
static void build_kernel(Context *context, ImageSymbol *symbol, const uint32_t block[3]) {
    Kernel *kernel;
    if (!symbol || symbol_kernel(context, symbol, &kernel))
        return;

    LaunchShape launch = {{1, 1, 1}, {block[0], block[1], block[2]}};
    KernelUsage unused;
    Error ignored;
    if (kernel_shape_is_valid(&launch))
        MAY_COMPILE(context->device->backend->usage(context->device, kernel, &launch, &unused, &ignored));
}

static void build_expected_kernels(Context *context) {
    ImageSymbol *expected[MAX_EXPECTED_KERNELS];
    size_t count = 0;
    for (const CodeImage *image = images_first(); image; image = image->next) {
        for (ImageSymbol *symbol = image->symbols; symbol; symbol = symbol->next) {
            if (!symbol->expected_block[0])
                continue;
            if (count == MAX_EXPECTED_KERNELS)
                return;
            expected[count++] = symbol;
        }
    }

    for (size_t i = 0; i < count; i++)
        build_kernel(context, expected[i], expected[i]->expected_block);
}

static void build_shapes(Context *context, const KernelShape *list, size_t count) {
    for (const KernelShape *shape = list; shape < list + count; shape++)
        build_kernel(context, find_kernel(shape), shape->block);
}

/* With other arguments, a program mostly launches the same kernels. */
static bool build_shapes_of_other_run(Context *context) {
    Arena arena = {0};
    Bytes stored;
    KernelShape others[MAX_EXPECTED_KERNELS];
    bool is_known = cache_load(&arena, "shapes", program_key, &stored);
    if (is_known && stored.size_bytes <= sizeof others) {
        memcpy(others, stored.data, stored.size_bytes);
        build_shapes(context, others, stored.size_bytes / sizeof *others);
    }

    arena_free(&arena);
    return is_known;
}

void build_ahead(Context *context) {
    if (!has_read_cache)
        read_cache();

    if (shape_count)
        build_shapes(context, shapes, shape_count);
    else if (!build_shapes_of_other_run(context))
        build_expected_kernels(context);
}
