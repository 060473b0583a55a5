/* A recording's code: modules, sources, their headers and their options. */
#ifndef LATHE_CAPTURE_RECORD_CODE_FILES_H
#define LATHE_CAPTURE_RECORD_CODE_FILES_H

#include "capture/record/recording.h"

/* Writes the launch's module and adds regions for its variables, unless an earlier launch did. */
const RecordedModule *recording_add_module(Recording *recording, const AppLaunch *launch);
bool recording_add_file(Recording *recording, const char *name, Bytes contents);
/* Copies the headers that a source includes from the folders among its options, and sets the other options. */
bool recording_add_options(Recording *recording, const char *source_name, Strings options);

#endif
