/* `lathe inspect`: what a compiler makes of a file. */
#include <stdio.h>
#include <string.h>

#include "base/process.h"
#include "base/scratch.h"
#include "cli/case_options.h"
#include "cli/destination.h"
#include "device/model.h"
#include "device/toolkit.h"
#include "plan/code.h"
#include "report/program.h"

enum { BLOCK = 1, SHARED, PTX, SASS, JSON, CASE };

static const Option options[] = {
    {BLOCK, 'b', "block block-dimensions", "X[,Y[,Z]]", "give the occupancy for this block"},
    {SHARED, 'S', "shared dynamic-shared-memory-size", "BYTES", "and for this much dynamic shared memory"},
    {PTX, 0, "ptx", NULL, "print the PTX"},
    {SASS, 0, "sass", NULL, "print the machine code"},
    {JSON, 0, "json", "FILE", "write the report as JSON; - is standard output"},
    {CASE, 0, "case", NULL, "write a case to fill in: to a second FILE, or to standard output"},
};
static const OptionTable table = {"What to show", options, COUNT(options)};

typedef struct {
    Arena *arena;
    const CommandLine *line;
    const char *source, *new_case;
    Case subject;
    DeviceInfo target;
    Plan plan;
} Inspection;

static bool read_words(Inspection *inspection, Error *err) {
    Strings words = inspection->line->words;
    if (words.count > (option_is_on(inspection->line, CASE) ? 2U : 1U))
        return fail(err, STATUS_BAD_INPUT, "unexpected argument '%s'", words.items[words.count - 1]);

    inspection->source = words.count ? words.items[0] : NULL;
    inspection->new_case = words.count == 2 ? words.items[1] : "-";
    Language language;
    if (words.count == 2 && language_of_file(inspection->new_case, &language)) {
        inspection->source = words.items[1];
        inspection->new_case = words.items[0];
    }

    if (!equal(inspection->new_case, "-") && file_exists(inspection->new_case))
        return fail(err, STATUS_BAD_INPUT, "%s exists; remove it, or name another file for the case",
                    inspection->new_case);
    return true;
}

/* An architecture or a cubin needs no GPU. */
static bool choose_target(Inspection *inspection, Error *err) {
    DeviceChoice choice = ANY_DEVICE;
    Origin origin;
    if (!device_from_line(inspection->line, &choice, err) ||
        !code_origin(inspection->arena, &inspection->subject, "",
                     choice.ecosystem == ECOSYSTEM_OPENCL ? LANGUAGE_OPENCL : LANGUAGE_CUDA, &origin, err))
        return false;

    const char *arch = case_text(&inspection->subject, "arch");
    Language language = origin_language(origin, LANGUAGE_OPENCL);
    bool may_use_cuda = language == LANGUAGE_CUDA && choice.ecosystem != ECOSYSTEM_OPENCL && choice.platform < 0;
    if (may_use_cuda && has_extension(origin.path, ".cubin")) {
        inspection->target = (DeviceInfo){ROUTE_CUDA};
        return true;
    }
    if (may_use_cuda && arch)
        return device_of_arch(arch, &inspection->target, err);
    return device_select(choice, language, &inspection->target, err);
}

static bool build_on_device(Inspection *inspection, Unit *unit, Error *err) {
    Device *device = device_open(&inspection->target, err);
    if (!device)
        return false;

    Module *module = program_load(inspection->arena, device, &unit->request, &unit->program, err);
    if (module)
        device->backend->unload(device, module);
    device->backend->close(device);
    return module != NULL;
}

static bool build(Inspection *inspection, Error *err) {
    Arena *arena = inspection->arena;
    static const TrialOptions only_compile = {.compile_only = true};
    PlanInputs inputs = {.subject = &inspection->subject,
                         .options = &only_compile,
                         .device = &inspection->target,
                         .result = json_keep(arena, result_new()),
                         .dependencies = NEW(arena, Strings),
                         .language = device_capabilities(&inspection->target)->language};
    plan_open(&inspection->plan, arena, inputs, PLAN_CASE, NULL);
    if (!plan_before_build(&inspection->plan, CODE_KERNELS, err))
        return false;
    names_open(&inspection->plan.names);

    LIST_EACH (each, inspection->plan.units) {
        Unit *unit = *each;
        if (unit->host) /* show the kernels that the function may launch */
            unit->request.kernels = (Strings){0};
        if (!compile_program(arena, &unit->request, &inspection->target, &unit->program, err))
            return false;
        if (inputs.language == LANGUAGE_OPENCL && !build_on_device(inspection, unit, err))
            return false;

        fputs(unit->program.log, stderr);
        if (unit->request.language == LANGUAGE_CUBIN && !device_of_arch(unit->program.arch, &inspection->target, err))
            return false;
    }
    return true;
}

static const char *disassemble(Arena *arena, const Unit *unit, Error *err) {
    const char *tool = toolkit_program(arena, "cuobjdump"), *folder = NULL;
    if (!unit->program.arch)
        fail(err, STATUS_BAD_INPUT, "there is machine code only for an NVIDIA GPU; give one such as --arch sm_90a");
    else if (!tool)
        fail(err, STATUS_BAD_INPUT, "showing machine code needs the CUDA toolkit's cuobjdump, which is not installed");
    else
        folder = temporary_directory(arena, err);
    if (!folder)
        return NULL;

    Command command = {.timeout_seconds = 120};
    Strings symbols = {0};
    LIST_EACH (kernel, unit->program.kernels)
        LIST_PUSH(arena, symbols, kernel->symbol);
    const char *cubin = path_join(arena, folder, "code.cubin");
    STRINGS_ADD(arena, &command.argv, tool, "--dump-sass", cubin);
    if (unit->request.kernels.count)
        STRINGS_ADD(arena, &command.argv, "--function", strings_join(arena, symbols, ","));

    Outcome outcome;
    Bytes code = unit->program.module.code;
    if (!file_write(cubin, code.data, code.size_bytes, err) || !process_run(arena, &command, &outcome, err))
        return NULL;
    if (outcome.exit_code)
        fail(err, STATUS_BAD_INPUT, "cuobjdump failed: %s", outcome.errors.data);
    return outcome.exit_code ? NULL : outcome.output.data;
}

static bool add_listings(const Inspection *inspection, const Unit *unit, Text *ptx, Text *sass, Error *err) {
    if (option_is_on(inspection->line, PTX)) {
        if (!unit->program.intermediate.size_bytes || !strstr(unit->program.intermediate.data, ".version"))
            return fail(err, STATUS_BAD_INPUT, "%s has no PTX for %s", unit->request.path, inspection->target.name);
        text_add(ptx, unit->program.intermediate.data);
    }

    const char *listing = option_is_on(inspection->line, SASS) ? disassemble(inspection->arena, unit, err) : "";
    if (listing)
        text_add(sass, listing);
    return listing != NULL;
}

static bool read_query(Inspection *inspection, OccupancyQuery *query, Error *err) {
    const char *typed = option_value(inspection->line, BLOCK), *shared = option_value(inspection->line, SHARED);
    Case shaped = case_copy(inspection->arena, &inspection->subject);
    if (typed)
        case_set(&shaped, "block", typed);
    Strings axes = case_axes(inspection->arena, &shaped, "block");
    if (!shared)
        shared = case_text(&inspection->subject, "shared");

    uint64_t threads = axes.count > 0, size = 0, shared_bytes = 0;
    LIST_EACH (axis, axes) {
        if (!names_count(&inspection->plan.names, *axis, &size, err))
            return error_context(err, "the block");
        threads *= size;
        if (size == 0 || size > 1 << 16 || threads > 1 << 16)
            return fail(err, STATUS_BAD_INPUT, "no device has a block of %s",
                        strings_join(inspection->arena, axes, ","));
    }

    if (shared && !names_count(&inspection->plan.names, shared, &shared_bytes, err))
        return error_context(err, "the shared memory");
    *query = (OccupancyQuery){(unsigned)threads, MIN(shared_bytes, UINT32_MAX)};
    return true;
}

static bool show(Inspection *inspection, Error *err) {
    Arena *arena = inspection->arena;
    OccupancyQuery query = {0};
    /* A case's shape may depend on buffers, which are not worked out here. */
    if (!read_query(inspection, &query, err) &&
        (option_value(inspection->line, BLOCK) || option_value(inspection->line, SHARED)))
        return false;

    json_t *report = NULL;
    Text ptx = {.arena = arena}, sass = {.arena = arena};
    LIST_EACH (unit, inspection->plan.units) {
        json_t *part = program_to_json(arena, &(*unit)->program, &inspection->target, query);
        if (report) {
            json_array_extend(json_object_get(report, "kernels"), json_object_get(part, "kernels"));
            json_array_extend(json_object_get(report, "variables"), json_object_get(part, "variables"));
        } else {
            report = part;
        }
        if (!add_listings(inspection, *unit, &ptx, &sass, err))
            return false;
    }

    if (ptx.length)
        json_object_set_new(report, "ptx", json_text(ptx.data));
    if (sass.length)
        json_object_set_new(report, "sass", json_text(sass.data));

    const char *json = option_value(inspection->line, JSON);
    if (!destination_spares(json, case_input_files(arena, &inspection->subject), err))
        return false;
    if (equal(json, "-"))
        return json_write_file(json, report, err);

    printf("%s%s", ptx.length || sass.length ? text_string(&ptx) : program_to_text(arena, report), text_string(&sass));
    if (inspection->target.route == ROUTE_TRANSLATED && !ptx.length)
        puts("\nWith an architecture, such as --arch sm_90a, registers and occupancy show too.");
    return !json || json_write_file(json, report, err);
}

static bool write_case(Inspection *inspection, Error *err) {
    Arena *arena = inspection->arena;
    Case *subject = &inspection->subject;
    const Program *program = &inspection->plan.units.items[0]->program;
    if (case_get(subject, "args") || case_get(subject, "launches") || case_get(subject, "host"))
        return fail(err, STATUS_BAD_INPUT, "that is a case already; `lathe run --save-case` writes a changed copy");
    if (program->kernels.count != 1) {
        fail(err, STATUS_BAD_INPUT, "%s has %zu kernels; name one with -k", program->module.path,
             program->kernels.count);
        LIST_EACH (kernel, program->kernels)
            error_append(err, "\n  %s", kernel->name);
        return false;
    }

    const KernelInfo *kernel = &program->kernels.items[0];
    const char *block = option_value(inspection->line, BLOCK);
    int most_threads = kernel->usage.max_block_threads > 0 ? kernel->usage.max_block_threads : 256;
    if (!case_get(subject, "kernel"))
        case_set(subject, "kernel", kernel->name);
    if (kernel->required_block[0])
        block = arena_format(arena, "%u,%u,%u", kernel->required_block[0], kernel->required_block[1],
                             kernel->required_block[2]);
    if (option_value(inspection->line, SHARED))
        case_set(subject, "shared", option_value(inspection->line, SHARED));

    bool to_file = !equal(inspection->new_case, "-");
    Text text = {.arena = arena};
    text_add(&text, "# The launch shape and the values are guesses. Make them right, and add a `reference`.\n");
    text_add(&text, document_format(arena, case_export(arena, subject,
                                                       to_file ? path_directory(arena, inspection->new_case) : ".")));
    text_format(&text, "block: [%s]\noverall: [elements]\nlet: {elements: 1024}\n",
                block ? block : arena_format(arena, "%d", MIN(most_threads, 256)));
    text_format(&text, "%s\n%s",
                kernel->parameters.count ? "args:" : "# args:", program_case_arguments(arena, program, kernel));

    if (to_file)
        return file_write_text(inspection->new_case, text_string(&text), err);
    fputs(text_string(&text), stdout);
    return true;
}

static int run(Arena *arena, const CommandLine *line, Error *err) {
    Inspection inspection = {arena, line, .subject = case_new(arena)};
    if (!read_words(&inspection, err) || !case_from_line(arena, line, inspection.source, &inspection.subject, err))
        return (int)err->status;
    if (!choose_target(&inspection, err) || !build(&inspection, err))
        return (int)err->status;

    bool ok = option_is_on(line, CASE) ? write_case(&inspection, err) : show(&inspection, err);
    return ok ? STATUS_OK : (int)err->status;
}

const CliCommand inspect_command = {
    .name = "inspect",
    .usage = "FILE [OPTION...]",
    .summary = "List a file's kernels, parameters, registers, occupancy, PTX and SASS",
    .details = "FILE is a .cu, .cl, .ptx or .cubin file, or a case. With --arch, no GPU is needed.\n\n"
               "  lathe inspect gemm.cu --arch sm_90a -b 256\n"
               "  lathe inspect gemm.cu -k 'gemm<128,64>' --sass\n"
               "  lathe inspect saxpy.cu --case saxpy.yaml",
    .tables = (const OptionTable *const[]){&table, &source_options, &device_options, NULL},
    .run = run,
};
