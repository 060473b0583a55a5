/* Images, samplers, textures, surfaces and tensor maps, from their options and the buffer that they look at. */
#ifndef LATHE_PLAN_VIEWS_H
#define LATHE_PLAN_VIEWS_H

#include "plan/scope.h"

bool is_view_type(const Type *type);
/* Fills in the link's view, for its buffer. */
bool describe_view(Names *names, const char *name, const Type *type, const Value *value, Link *link, Error *err);
/* From the image's `dimensions`; the size is left alone without them. */
bool image_bytes(Names *names, const Buffer *buffer, uint64_t *size_bytes, Error *err);

#endif
