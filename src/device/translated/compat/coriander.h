/* Coriander's names for the translator's switches, which `cocl` users have in their scripts. */
#ifndef LATHE_DEVICE_TRANSLATED_COMPAT_CORIANDER_H
#define LATHE_DEVICE_TRANSLATED_COMPAT_CORIANDER_H

static const struct {
    const char *name, *alias;
} coriander_switches[] = {
    {"LATHE_DUMP_OPENCL", "COCL_DUMP_CL"},         {"LATHE_LOAD_OPENCL", "COCL_LOAD_CL"},
    {"LATHE_DUMP_PTX", "COCL_DUMP_BYTECODE"},      {"LATHE_DUMP_BUILD_LOGS", "COCL_DUMP_BUILD_LOGS"},
    {"LATHE_OFFSETS_32BIT", "COCL_OFFSETS_32BIT"}, {"LATHE_OFFSETS_32BIT", "OFFSETS_32BIT"},
};

#endif
