/* The flags that choose a device. */
#ifndef LATHE_CLI_DEVICE_OPTIONS_H
#define LATHE_CLI_DEVICE_OPTIONS_H

#include "cli/options.h"
#include "device/device.h"

/* This table uses ids from 1000 to 1099, and the letters d e p. */
extern const OptionTable device_options;

bool device_from_line(const CommandLine *line, DeviceChoice *choice, Error *err);

#endif
