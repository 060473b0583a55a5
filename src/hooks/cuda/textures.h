/* Texture and surface objects among a launch's arguments. A handle is only a small number, so an argument counts as one
 * where it equals a live handle and the kernel's linker name gives it the handle's type. The case then holds a copy of
 * the texels, which is faithful because CUDA does not keep textures coherent with writes during a launch. */
#ifndef LATHE_HOOKS_CUDA_TEXTURES_H
#define LATHE_HOOKS_CUDA_TEXTURES_H

#include "capture/app.h"

void cuda_note_texture(uint64_t handle, bool is_surface, bool has_view);
void cuda_forget_texture(uint64_t handle, bool is_surface);
/* Gives a value to each argument that is a texture or surface object, and warns of those that only may be. */
bool cuda_record_textures(Recording *recording, const char *symbol, const AppLaunch *launch, const char **values);

#endif
