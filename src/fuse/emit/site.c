/* Writes the function that takes the place of a launch: it records the arguments, or launches at once. */
#include <string.h>

#include "fuse/analysis/analysis.h"
#include "fuse/emit/emit.h"

const Site *site_of(const Emitter *emitter, const Event *event) {
    LIST_EACH (site, emitter->sites)
        if (is_same_site(site->event, event))
            return site;
    return NULL;
}

static bool is_transfer(const Site *site) {
    return site->event->node->kind != NODE_LAUNCH;
}

static const char *result_type(const Site *site) {
    return is_transfer(site) ? "cudaError_t" : "void";
}

static bool is_copy(const Site *site) {
    return equal(site->event->kernel->name, "copy");
}

/* Without typedefs, which the file that launches the kernel may not have. */
static const CType *canonical_type(Arena *arena, const CType *type) {
    CType *copy = arena_copy(arena, type, sizeof *type);
    copy->name = type->canonical;
    copy->target = type->target ? canonical_type(arena, type->target) : NULL;
    return copy;
}

/* The kernel's parameters, each after a comma. With a `stem` they are numbered, or nameless if it is empty, since the
 * user's macros could change the parameters' own names. */
static const char *parameter_list(Arena *arena, const Site *site, bool shows_types, const char *stem) {
    Text text = {.arena = arena};
    LIST_EACH (parameter, site->event->kernel->parameters) {
        const char *name = (*parameter)->name;
        if (stem)
            name = *stem ? arena_format(arena, "%s%zu", stem, (*parameter)->number) : "";
        if (shows_types)
            name = plain_declarator(arena, canonical_type(arena, (*parameter)->type), name);
        text_format(&text, ", %s", name);
    }
    return text_string(&text);
}

/* With C linkage it is the same function in whichever namespace it is declared. */
static const char *site_signature(Arena *arena, const Site *site, const char *stem) {
    if (is_transfer(site))
        return arena_format(arena, "extern \"C\" cudaError_t %s(void *to, %s)", site->name,
                            is_copy(site) ? "const void *from, size_t bytes, cudaMemcpyKind kind"
                                          : "int byte, size_t bytes");
    return arena_format(arena, "extern \"C\" void %s(lathe_fused::LatheShape lathe_shape%s)", site->name,
                        parameter_list(arena, site, true, stem));
}

/* A place that launches several kernels passes the kernel along. Overloading tells apart those whose parameters
 * differ, and their addresses the rest. */
static void emit_choices(Text *out, const Site *sites, size_t count) {
    Arena *arena = out->arena;
    Strings done = {0};
    for (const Site *site = sites; site < sites + count; site++) {
        const char *types = parameter_list(arena, site, true, ""),
                   *passed = parameter_list(arena, site, false, "lathe_");
        if (strings_contain(done, types))
            continue;

        STRINGS_ADD(arena, &done, types);
        text_format(out, "\nstatic inline void %s_dispatch(void (*lathe_kernel)(%s), LatheShape lathe_shape%s) {\n",
                    sites->name, *types ? types + 2 : "", parameter_list(arena, site, true, "lathe_"));
        for (const Site *same = site; same < sites + count; same++)
            if (equal(parameter_list(arena, same, true, ""), types))
                text_format(out,
                            "    if (lathe_kernel == static_cast<decltype(lathe_kernel)>(::%s))\n"
                            "        return %s(lathe_shape%s);\n",
                            kernel_spelling(arena, same->event), same->name, passed);

        text_format(out,
                    "    lathe_kernel<<<lathe_shape.grid, lathe_shape.block, lathe_shape.shared_bytes, "
                    "lathe_shape.stream>>>(%s);\n"
                    "}",
                    *passed ? passed + 2 : "");
    }
}

const char *site_declarations(Arena *arena, const Site *sites, size_t count) {
    Text text = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        text_format(&text, "%s%s;", i ? "\n" : "", site_signature(arena, &sites[i], ""));
    if (count > 1)
        emit_choices(&text, sites, count);
    return text.data;
}

static void emit_launch_original(const Emitter *emitter, Text *out, const Site *site) {
    Arena *arena = emitter->arena;
    const Function *kernel = site->event->kernel;
    text_format(out, "static %s launch_original(%s_arguments call) {\n", result_type(site), site->name);
    LIST_EACH (slot, site->event->slots) {
        const char *field =
            arena_format(arena, "call.%s%s", kernel->parameters.items[slot->parameter]->name, slot->path);
        if (slot->type->form == FORM_POINTER && emitter->swapped.count)
            text_format(out, "    %s = current(%s);\n", field, field);
    }

    Strings arguments = {0};
    LIST_EACH (parameter, kernel->parameters)
        STRINGS_ADD(arena, &arguments, arena_format(arena, "call.%s", (*parameter)->name));
    if (!is_transfer(site))
        text_format(out,
                    "    const LatheShape &shape = call.lathe_shape;\n"
                    "    ::%s<<<shape.grid, shape.block, shape.shared_bytes, shape.stream>>>(%s);\n",
                    kernel_spelling(arena, site->event), strings_join(arena, arguments, ", "));
    else if (is_copy(site))
        text_add(out, "    return cudaMemcpy(call.to, call.from, call.bytes, call.kind);\n");
    else
        text_add(out, "    return cudaMemset(call.to, call.byte, call.bytes);\n");
    text_add(out, "}\n\n");
}

/* A call is deferred only if it will not fail, and if the host is not about to leave because of an earlier error. */
static void emit_can_wait(const Emitter *emitter, Text *out, const Site *site) {
    Arena *arena = emitter->arena;
    text_format(out, "static bool can_wait(const %s_arguments &call) {\n", site->name);
    if (emitter->application->trace.leaves_on_errors)
        text_add(out, "    if (cudaPeekAtLastError() != cudaSuccess)\n        return false;\n");

    if (is_transfer(site)) {
        text_format(out, "    return call.is_whole && call.to%s;\n}\n\n", is_copy(site) ? " && call.from" : "");
        return;
    }
    const char *types = parameter_list(arena, site, true, "");
    text_format(out,
                "    static thread_local LatheLimits limits;\n"
                "    return limits.allow((const void *)static_cast<void (*)(%s)>(::%s), call.lathe_shape);\n"
                "}\n\n",
                *types ? types + strlen(", ") : "", kernel_spelling(arena, site->event));
}

void emit_site_arguments(const Emitter *emitter, Text *out, const Site *site) {
    text_format(out, "struct %s_arguments {\n    LatheShape lathe_shape;\n", site->name);
    LIST_EACH (parameter, site->event->kernel->parameters)
        text_format(out, "    %s;\n", plain_declarator(emitter->arena, (*parameter)->type, (*parameter)->name));
    if (is_transfer(site))
        text_format(out, "    bool is_whole;\n    size_t bytes;\n    %s;\n",
                    is_copy(site) ? "cudaMemcpyKind kind" : "int byte");
    text_add(out, "};\n\n");

    emit_launch_original(emitter, out, site);
    emit_can_wait(emitter, out, site);
    text_format(out, "static %s record_or_launch(const %s_arguments &call);\n\n", result_type(site), site->name);
}

static void emit_record(const Emitter *emitter, Text *out, const FusionRegion *region, const RegionLaunch *launch) {
    const char *space = arena_format(emitter->arena, "lathe_fused::region_%zu", region->number);
    if (!launch->number && region->steps == 1 && emitter->application->trace.leaves_on_errors)
        text_format(out, "    %s::recorded = %s::launched = 0; /* in case a lost device ended the last run */\n", space,
                    space);

    text_format(out,
                "    if (%s::recorded == %zu) {\n"
                "        if (!lathe_fused::can_wait(lathe_call))\n"
                "            return %s::stop_waiting(), lathe_fused::launch_original(lathe_call);\n"
                "        %s::%s_call.set(lathe_call);\n"
                "        %s::advance();\n"
                "        return%s;\n"
                "    }\n",
                space, launch->number, space, space, launch->name, space,
                launch->event->node->kind == NODE_LAUNCH ? "" : " cudaSuccess");
}

static void emit_transfer_arguments(Text *out, const Site *site) {
    const char *pointer = plain_declarator(out->arena, site->event->kernel->parameters.items[0]->type, "");
    const char *is_plain = "!byte", *source = "0", *last_field = "byte";
    if (is_copy(site)) {
        is_plain = "(kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault)";
        source = "from";
        last_field = "kind";
    }

    text_format(
        out,
        "    const size_t count = bytes / sizeof *(%s)to;\n"
        "    const bool is_whole = bytes %% sizeof *(%s)to == 0 && count && lathe_fused::fits_int(count) && %s;\n",
        pointer, pointer, is_plain);
    text_format(out,
                "    const lathe_fused::%s_arguments lathe_call = {{(unsigned)count, 1}, (%s)to, (%s)%s, (long "
                "long)count, is_whole, bytes, %s};\n",
                site->name, pointer, pointer, source, last_field);
}

static void emit_records(const Emitter *emitter, Text *out, const Site *site, bool starts_region) {
    LIST_EACH (plan, emitter->plan)
        LIST_EACH (launch, (*plan)->region->launches) {
            bool is_first = !(*launch)->number;
            if ((*plan)->is_changed && is_same_site((*launch)->event, site->event) && is_first == starts_region)
                emit_record(emitter, out, (*plan)->region, *launch);
        }
}

/* A time loop holds its launches first. Those that it does not run as passes, it hands on. */
static void emit_holds(const Emitter *emitter, Text *out, const Site *site) {
    LIST_EACH (plan, emitter->plan) {
        const TimeLoop *loop = (*plan)->time_loop;
        for (size_t i = 0; loop && i < loop->region->launches.count; i++) {
            const RegionLaunch *launch = loop->region->launches.items[i];
            size_t number = loop->region->number;
            if (!is_same_site(launch->event, site->event))
                continue;

            text_format(out,
                        "#if LATHE_FUSED_%zu\n"
                        "    if (lathe_fused::loop_%zu::batch.hold(%zu, &lathe_fused::loop_%zu::LatheStep::%s_call, "
                        "lathe_call, lathe_fused::can_wait(lathe_call)))\n"
                        "        return%s;\n"
                        "#endif\n",
                        loop->number, number, i, number, launch->name, is_transfer(site) ? " cudaSuccess" : "");
        }
    }
}

void emit_site_function(const Emitter *emitter, Text *out, const Site *site) {
    text_format(out, "%s lathe_fused::record_or_launch(const %s_arguments &lathe_call) {\n", result_type(site),
                site->name);
    /* A region that is under way comes before one that this launch would start. */
    emit_records(emitter, out, site, false);
    emit_records(emitter, out, site, true);
    text_add(out, "    return lathe_fused::launch_original(lathe_call);\n}\n\n");

    text_format(out, "%s {\n", site_signature(emitter->arena, site, NULL));
    if (is_transfer(site)) {
        emit_transfer_arguments(out, site);
    } else {
        text_format(out, "    const lathe_fused::%s_arguments lathe_call = {lathe_shape", site->name);
        LIST_EACH (parameter, site->event->kernel->parameters)
            text_format(out, ", %s", (*parameter)->name);
        text_add(out, "};\n");
    }

    emit_holds(emitter, out, site);
    text_add(out, "    return lathe_fused::record_or_launch(lathe_call);\n}\n\n");
}
