/* The plot scripts match the "Test", "Kernel:" and "AVG" lines from their start and read the first two to their end, so
 * all that Lathe adds goes on lines of its own. */
#include "bench/compat/ladder_log.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/suite.h"

static const char name_label[] = "Name: ", kernel_label[] = "Kernel: ", latency_label[] = "AVG Latency = ";
static const char flops_label[] = "Measured FP32 Peak: ", bytes_label[] = "Measured Bandwidth: ";

void ladder_log_write_rule(Text *text) {
    text_add(text, "------------------------------\n");
}

void ladder_log_write_heading(Text *text, const json_t *report, const DeviceInfo *device) {
    const json_t *peak = json_object_get(report, "peak");
    ladder_log_write_rule(text);
    text_format(text, "Device ID: %d\n    %s%s\n    Route: %s\n    Driver: %s\n", device->index, name_label,
                device->name, route_name(device->route), device->driver_version);
    if (device->compute_major)
        text_format(text, "    Compute Capability: %d.%d\n", device->compute_major, device->compute_minor);

    const struct {
        const char *name;
        uint64_t value;
        const char *unit;
    } limits[] = {
        {"maxThreadsPerBlock", device->max_block_threads, ""},
        {"maxThreadsPerMultiProcessor", device->multiprocessor_threads, ""},
        {"maxRegsPerMultiProcessor", device->multiprocessor_registers, ""},
        {"totalGlobalMem", device->memory_bytes >> 20, "MB"},
        {"sharedMemPerBlock", device->max_shared_bytes >> 10, "KB"},
        {"sharedMemPerMultiprocessor", device->multiprocessor_shared_bytes >> 10, "KB"},
        {"multiProcessorCount", device->multiprocessors, ""},
        {"Warp Size", device->warp_size, ""},
    };
    for (size_t i = 0; i < COUNT(limits); i++)
        if (limits[i].value)
            text_format(text, "    %s: %" PRIu64 "%s\n", limits[i].name, limits[i].value, limits[i].unit);

    if (peak)
        text_format(text, "    %s%.1f Gflops\n    %s%.1f GB/s\n", flops_label,
                    json_get_number(peak, "flops_per_second") / 1e9, bytes_label,
                    json_get_number(peak, "bytes_per_second") / 1e9);
}

static void write_figures(Text *text, const json_t *report, const json_t *entry, const json_t *run) {
    const char *remarks = run_remarks(text->arena, run);
    bool counts_bytes = report_counts_bytes(report);
    if (json_object_get(run, "median_ns"))
        text_format(text, "%s%12.8f ms, AVG %s = %.8f %s\nSpread = %.1f%%\n", latency_label,
                    json_get_number(run, "median_ns") / 1e6, counts_bytes ? "Bandwidth" : "Performance",
                    report_rate(report, run) / 1e9, counts_bytes ? "GB/s" : "Gflops",
                    100 * json_get_number(run, "spread"));
    if (json_object_get(run, "of_baseline"))
        text_format(text, "Share of %s = %.1f%%%s\n", json_get_string(report, "baseline"),
                    100 * json_get_number(run, "of_baseline"), json_get_bool(run, "is_tied") ? " (a tie)" : "");

    if (json_object_get(run, "sustained_ns"))
        text_format(text, "Sustained Latency = %.8f ms\n", json_get_number(run, "sustained_ns") / 1e6);
    if (json_object_get(run, "latency_ns"))
        text_format(text, "Single Call Latency = %.8f ms\n", json_get_number(run, "latency_ns") / 1e6);

    if (!isnan(run_error(entry, run)))
        text_format(text, "Relative Error = %.2e\n", run_error(entry, run));
    if (*remarks)
        text_format(text, "Notes: %s\n", remarks);
}

const char *ladder_log_dimensions(Arena *arena, const json_t *entry) {
    char *text = arena_strdup(arena, entry_dimensions(arena, entry));
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}

void ladder_log_write_size(Text *text, const json_t *report, const json_t *entry, size_t number) {
    ladder_log_write_rule(text);
    text_format(text, "Test %zu: %s\n", number, ladder_log_dimensions(text->arena, entry));

    const json_t *run;
    size_t i;
    json_array_foreach (json_object_get(entry, "kernels"), i, run) {
        const char *reason = json_get_string(run, "reason");
        text_format(text, "\n%s%s\n", kernel_label, json_get_string(run, "name"));
        if (equal(json_get_string(run, "status"), "skipped"))
            text_format(text, "Skipped: %s\n", reason);
        else if (reason)
            text_format(text, "Correctness Check: Not Pass!\nReason: %.*s\n", (int)strcspn(reason, "\n"), reason);
        else {
            text_add(text, "Correctness Check: Pass!\n");
            write_figures(text, report, entry, run);
        }
    }
}

typedef struct {
    Arena *arena;
    json_t *report, *entry, *run;
    double flops, bytes; /* of the size in hand */
} LadderLogReader;

/* The two kinds of log are told apart by the names in their "Test" lines. */
static bool read_test(LadderLogReader *reader, const char *line, Error *err) {
    const char *colon = strchr(line, ':');
    Strings parts = split(reader->arena, colon ? colon + 1 : "", ',');
    Text names = {.arena = reader->arena};
    uint64_t extents[3] = {0};
    for (size_t i = 0; i < parts.count; i++) {
        const char *equals = strchr(parts.items[i], '=');
        if (!equals || i >= COUNT(extents) || !expr_count(equals + 1, NULL, &extents[i], err) || !extents[i])
            return fail(err, STATUS_BAD_INPUT, "expected sizes such as 'm = 128, n = 128, k = 128' or 'n = 1000000'");
        text_add(&names, trimmed(reader->arena, parts.items[i], (size_t)(equals - parts.items[i])));
    }

    bool is_gemm = parts.count == 3;
    const char *suite = is_gemm ? "gemm" : "reduce", *earlier = json_get_string(reader->report, "suite");
    if (!equal(text_string(&names), is_gemm ? "mnk" : "n"))
        return fail(err, STATUS_BAD_INPUT, "a test's sizes are named m, n and k, or only n");
    if (earlier && !equal(earlier, suite))
        return fail(err, STATUS_BAD_INPUT, "a test of %s follows one of %s", suite, earlier);

    double m = (double)extents[0], n = (double)extents[1], k = (double)extents[2];
    reader->flops = is_gemm ? 2 * m * n * k : m;
    reader->bytes = 4 * (is_gemm ? m * k + k * n + m * n : m);
    json_object_update_new(reader->report, json_pack("{ss ss ss}", "suite", suite, "rate", is_gemm ? "flops" : "bytes",
                                                     "baseline", is_gemm ? "cublas" : "cub"));

    json_t *size = is_gemm ? json_pack("{sf sf sf}", "M", m, "N", n, "K", k) : json_pack("{sf}", "n", m);
    reader->entry =
        json_pack("{ss so s[]}", "label", size_label(reader->arena, extents, parts.count), "size", size, "kernels");
    reader->run = NULL;
    json_array_append_new(json_object_get(reader->report, "sizes"), reader->entry);
    return true;
}

/* Rates are worked out from the time, since the original programs take a giga to be 2^30. */
static bool read_latency(LadderLogReader *reader, const char *value, Error *err) {
    char *end;
    double seconds = strtod(value, &end) / 1e3;
    if (!reader->run)
        return fail(err, STATUS_BAD_INPUT, "this time follows no 'Test' and 'Kernel:' line");
    if (!starts_with(end, " ms") || !(seconds > 1e-15 && seconds < 1e15))
        return fail(err, STATUS_BAD_INPUT, "expected a time in ms, above 0");

    json_object_update_new(reader->run,
                           json_pack("{sf sf sf}", "median_ns", seconds * 1e9, "flops_per_second",
                                     reader->flops / seconds, "bytes_per_second", reader->bytes / seconds));
    return true;
}

static void read_peak(const LadderLogReader *reader, const char *key, const char *value) {
    json_object_set_new(json_ensure_object(reader->report, "peak"), key, json_real(strtod(value, NULL) * 1e9));
}

static bool read_line(LadderLogReader *reader, const char *line, Error *err) {
    if (starts_with(line, "Test ") && isdigit((unsigned char)line[strlen("Test ")]))
        return read_test(reader, line, err);
    if (starts_with(line, latency_label))
        return read_latency(reader, line + strlen(latency_label), err);

    if (starts_with(line, kernel_label) && reader->entry) {
        reader->run = json_pack("{so}", "name", json_text(line + strlen(kernel_label)));
        json_array_append_new(json_object_get(reader->entry, "kernels"), reader->run);
    } else if (starts_with(line, name_label)) {
        json_object_set_new(reader->report, "device", json_pack("{so}", "name", json_text(line + strlen(name_label))));
    } else if (starts_with(line, flops_label)) {
        read_peak(reader, "flops_per_second", line + strlen(flops_label));
    } else if (starts_with(line, bytes_label)) {
        read_peak(reader, "bytes_per_second", line + strlen(bytes_label));
    }
    return true;
}

json_t *ladder_log_parse(Arena *arena, const char *path, const char *log, Error *err) {
    LadderLogReader reader = {arena, json_keep(arena, json_pack("{si s[]}", "lathe", REPORT_FORMAT, "sizes"))};
    Strings lines = split(arena, log, '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (!read_line(&reader, trimmed(arena, lines.items[i], strlen(lines.items[i])), err)) {
            error_locate(err, (SourceLoc){path, (int)i + 1});
            return NULL;
        }

    if (reader.entry)
        return reader.report;
    fail(err, STATUS_BAD_INPUT, "'%s' is neither the JSON of `lathe bench` nor a log of `gemm` or `reduce`", path);
    return NULL;
}
