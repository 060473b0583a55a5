#include "cli/device_options.h"

#include <strings.h>

enum { OPT_ECOSYSTEM = 1000, OPT_CUDA, OPT_OPENCL, OPT_PLATFORM, OPT_DEVICE };

static const Option device_rows[] = {
    {OPT_ECOSYSTEM, 'e', "execution-ecosystem ecosystem", "NAME", "cuda or opencl"},
    {OPT_CUDA, 0, "cuda CUDA", NULL, "use the CUDA driver"},
    {OPT_OPENCL, 0, "opencl OpenCL", NULL, "use OpenCL; CUDA code is translated"},
    {OPT_PLATFORM, 'p', "platform-id platform", "INDEX", "the OpenCL platform"},
    {OPT_DEVICE, 'd', "device dev device-index", "INDEX", "the device, or an id from `lathe devices`"},
};

const OptionTable device_options = {"Device", device_rows, COUNT(device_rows)};

static bool read_index(const CommandLine *line, int id, int *index, Error *err) {
    uint64_t value = 0;
    if (!option_value(line, id))
        return true;
    if (!option_count(line, id, &value, err))
        return false;

    *index = (int)MIN(value, INT32_MAX);
    return true;
}

/* The flags may name the ecosystem in several ways, which must agree. */
static bool read_ecosystem(const CommandLine *line, DeviceChoice *choice, Error *err) {
    bool wants_cuda = option_is_on(line, OPT_CUDA) || choice->ecosystem == ECOSYSTEM_CUDA;
    bool wants_opencl = option_is_on(line, OPT_OPENCL) || choice->ecosystem == ECOSYSTEM_OPENCL;
    LIST_EACH (given, line->options) {
        if (given->option->id != OPT_ECOSYSTEM)
            continue;

        if (strcasecmp(given->value, "cuda") == 0)
            wants_cuda = true;
        else if (strcasecmp(given->value, "opencl") == 0)
            wants_opencl = true;
        else
            return fail(err, STATUS_BAD_INPUT, "unknown ecosystem '%s'; expected cuda or opencl", given->value);
    }

    if (wants_cuda && wants_opencl)
        return fail(err, STATUS_BAD_INPUT, "both CUDA and OpenCL are asked for; choose one");
    if (wants_cuda && choice->platform >= 0)
        return fail(err, STATUS_BAD_INPUT, "a platform can be chosen only with OpenCL");

    if (wants_cuda)
        choice->ecosystem = ECOSYSTEM_CUDA;
    if (wants_opencl)
        choice->ecosystem = ECOSYSTEM_OPENCL;
    return true;
}

bool device_from_line(const CommandLine *line, DeviceChoice *choice, Error *err) {
    *choice = ANY_DEVICE;
    const char *device = option_value(line, OPT_DEVICE);
    bool is_id = device && (starts_with(device, "cuda") || starts_with(device, "opencl"));
    bool ok = is_id ? device_choice_parse(device, choice, err) : read_index(line, OPT_DEVICE, &choice->index, err);

    return ok && read_index(line, OPT_PLATFORM, &choice->platform, err) && read_ecosystem(line, choice, err);
}
