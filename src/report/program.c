#include "report/program.h"

#include <string.h>

#include "device/model.h"

/* Structs may point at themselves, and a wide one may hold many wide ones. */
enum { DEEPEST_SHOWN = 6, MOST_FIELDS_SHOWN = 2000 };

typedef struct {
    Arena *arena;
    size_t fields_left;
} TypeWriter;

static json_t *field_to_json(TypeWriter *writer, const Field *field, int depth);

static void add_members(TypeWriter *writer, json_t *object, const Type *type, int depth) {
    while (type->kind == TYPE_ARRAY)
        type = type->element;

    if (type->kind == TYPE_SCALAR || type->kind == TYPE_ENUM)
        json_object_set_new(object, "scalar", json_string(scalars[type->scalar].name));

    LIST_EACH (enumerator, type->enumerators)
        json_object_set_new(json_ensure_object(object, "enumerators"), enumerator->name,
                            json_integer((json_int_t)enumerator->value));

    LIST_EACH (member, type->fields)
        if (depth < DEEPEST_SHOWN && writer->fields_left) {
            writer->fields_left--;
            json_array_append_new(json_ensure_array(object, "fields"), field_to_json(writer, member, depth + 1));
        }
}

static json_t *field_to_json(TypeWriter *writer, const Field *field, int depth) {
    static const char *const kinds[] = {"void",  "scalar",     "enum",    "pointer", "array", "struct",
                                        "bytes", "tensor-map", "texture", "surface", "image", "sampler"};
    const Type *type = field->type;
    json_t *object =
        json_pack("{s:o, s:o, s:o, s:s, s:I}", "name", json_text(field->name), "type", json_text(type->name),
                  "declaration", json_text(type_declaration(writer->arena, type, field->name)), "kind",
                  kinds[type->kind], "size_bytes", (json_int_t)type->size_bytes);

    if (depth > 0)
        json_object_set_new(object, "offset_bytes", json_integer((json_int_t)field->offset_bytes));
    if (field->bit_size) {
        json_object_set_new(object, "bit_offset", json_integer(field->bit_offset));
        json_object_set_new(object, "bit_size", json_integer(field->bit_size));
    }

    if (type->kind != TYPE_POINTER) {
        add_members(writer, object, type, depth);
    } else if (depth == 0) {
        json_t *element = json_pack("{s:o, s:b, s:I}", "type", json_text(type->element->name), "const",
                                    type->element->is_const, "size_bytes", (json_int_t)type->element->size_bytes);
        add_members(writer, element, type->element, depth);
        json_object_set_new(object, "element", element);
    }
    return object;
}

static json_t *top_field_to_json(Arena *arena, const Field *field) {
    return field_to_json(&(TypeWriter){arena, MOST_FIELDS_SHOWN}, field, 0);
}

static void add_occupancy(json_t *object, const KernelInfo *kernel, const DeviceInfo *device, OccupancyQuery query) {
    const uint32_t *required = kernel->required_block;
    unsigned least = query.block_threads ? query.block_threads : required[0] * required[1] * required[2];
    unsigned most = least;
    if (!least) {
        most = kernel->usage.max_block_threads > 0 ? (unsigned)kernel->usage.max_block_threads : 1024;
        least = MIN(64, most);
    }

    for (unsigned threads = least;; threads = MIN(2 * threads, most)) {
        Occupancy fit;
        if (!occupancy_of(device, &kernel->usage, threads, query.dynamic_shared_bytes, &fit))
            return;

        json_array_append_new(json_ensure_array(object, "occupancy"),
                              json_pack("{s:i, s:i, s:i, s:f, s:s}", "block_threads", threads, "blocks", fit.blocks,
                                        "warps", fit.warps, "fraction", (double)fit.warps / fit.most_warps,
                                        "limited_by", fit.limited_by));
        if (threads == most)
            return;
    }
}

static const struct {
    const char *key, *label;
    size_t offset;
} figures[] = {
    {"registers", "registers", offsetof(KernelInfo, usage.registers)},
    {"shared_bytes", "bytes of shared memory", offsetof(KernelInfo, usage.static_shared_bytes)},
    {"local_bytes", "bytes of stack", offsetof(KernelInfo, usage.local_bytes)},
    {"spill_store_bytes", "bytes of spill stores", offsetof(KernelInfo, spill_store_bytes)},
    {"spill_load_bytes", "bytes of spill loads", offsetof(KernelInfo, spill_load_bytes)},
    {"max_block_threads", "threads a block at most", offsetof(KernelInfo, usage.max_block_threads)},
};

static json_t *kernel_to_json(Arena *arena, const KernelInfo *kernel, const DeviceInfo *device, OccupancyQuery query) {
    json_t *object = json_pack("{s:o, s:o, s:[]}", "name", json_text(kernel->name), "symbol", json_text(kernel->symbol),
                               "parameters");
    LIST_EACH (parameter, kernel->parameters)
        json_array_append_new(json_object_get(object, "parameters"), top_field_to_json(arena, parameter));

    for (size_t i = 0; i < COUNT(figures); i++) {
        int value;
        memcpy(&value, (const char *)kernel + figures[i].offset, sizeof value);
        if (value >= 0)
            json_object_set_new(object, figures[i].key, json_integer(value));
    }

    const uint32_t *required = kernel->required_block;
    if (required[0])
        json_object_set_new(object, "required_block", json_pack("[i,i,i]", required[0], required[1], required[2]));
    add_occupancy(object, kernel, device, query);
    return object;
}

json_t *program_to_json(Arena *arena, const Program *program, const DeviceInfo *device, OccupancyQuery query) {
    json_t *report = json_keep(arena, json_pack("{s:i, s:o, s:s, s:o, s:o, s:o, s:b, s:o, s:[], s:[]}", "lathe",
                                                PROGRAM_REPORT_FORMAT, "source", json_text(program->module.path),
                                                "route", route_name(device->route), "device", json_text(device->name),
                                                "compiler", json_text(program->compiler), "arch",
                                                json_text(program->arch), "cached", program->was_cached, "dependencies",
                                                json_strings(program->dependencies), "kernels", "variables"));

    LIST_EACH (kernel, program->kernels)
        json_array_append_new(json_object_get(report, "kernels"), kernel_to_json(arena, kernel, device, query));

    LIST_EACH (variable, program->variables) {
        json_t *object = top_field_to_json(arena, &(Field){variable->name, variable->type});
        json_object_set_new(object, "symbol", json_text(variable->symbol));
        json_object_set_new(object, "constant", json_boolean(variable->is_constant));
        json_array_append_new(json_object_get(report, "variables"), object);
    }
    return report;
}

static void write_members(Text *text, const json_t *object, int indent) {
    size_t i;
    const char *name, *separator = "";
    json_t *member;
    if (json_object_get(object, "enumerators"))
        text_format(text, "%*s", indent, "");
    json_object_foreach (json_object_get(object, "enumerators"), name, member) {
        text_format(text, "%s%s = %lld", separator, name, json_integer_value(member));
        separator = ", ";
    }
    if (*separator)
        text_add(text, "\n");

    json_array_foreach (json_object_get(object, "fields"), i, member) {
        text_format(text, "%*s+%-4lld %s", indent, "", json_get_integer(member, "offset_bytes"),
                    json_get_string(member, "declaration"));
        if (json_get_integer(member, "bit_size"))
            text_format(text, " : %lld (from bit %lld)", json_get_integer(member, "bit_size"),
                        json_get_integer(member, "bit_offset"));
        text_add(text, "\n");
        write_members(text, member, indent + 6);
    }
}

/* What a name does not tell: the size of a struct, or what a typedef stands for. */
static void write_field(Text *text, const char *label, const json_t *field) {
    const json_t *element = json_object_get(field, "element"), *inner = element ? element : field;
    const char *spelling = json_get_string(inner, "type"), *scalar = json_get_string(inner, "scalar");
    if (starts_with(spelling, "const "))
        spelling += strlen("const ");
    bool is_plain = type_from_spelling(text->arena, arena_copy(text->arena, spelling, strcspn(spelling, "[")), false);

    text_format(text, "  %s %s", label, json_get_string(field, "declaration"));
    if (!is_plain && scalar)
        text_format(text, "  (%s)", scalar);
    else if (!is_plain && json_object_get(inner, "fields"))
        text_format(text, "  (%lld bytes%s)", json_get_integer(inner, "size_bytes"), element ? " each" : "");
    text_add(text, "\n");

    if (!is_plain)
        write_members(text, inner, 8);
}

static void write_kernel(Text *text, const json_t *kernel) {
    Arena *arena = text->arena;
    const char *name = json_get_string(kernel, "name"), *symbol = json_get_string(kernel, "symbol");
    text_format(text, equal(name, symbol) ? "\nkernel %s\n" : "\nkernel %s  [%s]\n", name, symbol);

    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(kernel, "parameters"), i, item)
        write_field(text, arena_format(arena, "%2zu ", i), item);

    Strings facts = {0};
    for (i = 0; i < COUNT(figures); i++)
        if (json_get_integer(kernel, figures[i].key) > 0)
            LIST_PUSH(arena, facts,
                      arena_format(arena, "%lld %s", json_get_integer(kernel, figures[i].key), figures[i].label));
    if (json_object_get(kernel, "spill_store_bytes") && !json_get_integer(kernel, "spill_store_bytes"))
        LIST_PUSH(arena, facts, "no spills");
    if (json_object_get(kernel, "required_block"))
        LIST_PUSH(
            arena, facts,
            arena_format(arena, "needs a block of %s", json_compact(arena, json_object_get(kernel, "required_block"))));

    if (facts.count)
        text_format(text, "  %s\n", strings_join(arena, facts, ", "));

    json_array_foreach (json_object_get(kernel, "occupancy"), i, item)
        text_format(text, "  %-10s%3.0f%% with %4lld threads: %2lld blocks a multiprocessor, limited by %s\n",
                    i ? "" : "occupancy", 100 * json_get_number(item, "fraction"),
                    json_get_integer(item, "block_threads"), json_get_integer(item, "blocks"),
                    json_get_string(item, "limited_by"));
}

const char *program_to_text(Arena *arena, const json_t *report) {
    Text text = {.arena = arena};
    const json_t *kernels = json_object_get(report, "kernels");
    const char *arch = json_get_string(report, "arch"), *compiler = json_get_string(report, "compiler");
    const char *target = arch ? arch : json_get_string(report, "device");

    text_format(&text, "%s: %zu kernel%s for %s (%s route", json_get_string(report, "source"), json_array_size(kernels),
                json_array_size(kernels) == 1 ? "" : "s", target, json_get_string(report, "route"));
    text_format(&text, equal(compiler, "none") ? ")\n" : ", %s)\n", compiler);

    size_t i;
    json_t *item;
    json_array_foreach (kernels, i, item)
        write_kernel(&text, item);
    if (!json_array_size(kernels))
        text_add(&text, "A template shows once it is named with its arguments, as in -k 'scale<float,4>'.\n");

    json_array_foreach (json_object_get(report, "variables"), i, item) {
        if (i == 0)
            text_add(&text, "\nvariables\n");
        write_field(&text, json_get_bool(item, "constant") ? "__constant__" : "__device__  ", item);
    }
    return text_string(&text);
}
