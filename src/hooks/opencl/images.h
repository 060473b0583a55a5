/* Images and samplers among a recorded launch's arguments. */
#ifndef LATHE_HOOKS_OPENCL_IMAGES_H
#define LATHE_HOOKS_OPENCL_IMAGES_H

#include "hooks/opencl/loader.h"

bool opencl_record_extras(Recording *recording, const AppLaunch *launch, const char **values);

#endif
