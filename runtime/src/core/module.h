/* Images on a device. One is linked and loaded when it is first used there. */
#ifndef LATHE_RUNTIME_CORE_MODULE_H
#define LATHE_RUNTIME_CORE_MODULE_H

#include "core/image.h"

cudaError_t image_module(Context *context, CodeImage *image, Module **module);
/* Loads the images that have __managed__ variables, since any kernel may be given a pointer to one. */
void images_load_managed(Context *context);

cudaError_t symbol_kernel(Context *context, ImageSymbol *symbol, Kernel **kernel);
cudaError_t symbol_memory(Context *context, const ImageSymbol *symbol, Memory *memory);
/* `host` may also be the variable's name, as it could until CUDA 5. */
cudaError_t variable_memory(const void *host, Memory *memory);

#endif
