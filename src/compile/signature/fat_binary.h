/* The container in which nvcc puts a file's code for several architectures, as cubins and as PTX. */
#ifndef LATHE_COMPILE_SIGNATURE_FAT_BINARY_H
#define LATHE_COMPILE_SIGNATURE_FAT_BINARY_H

#include "base/file.h"

enum { FAT_BINARY_HEADER_BYTES = 16 };

/* The magic number, version 1, and the size of the header. The size of the entries follows. */
extern const char fat_binary_start[8];

/* With its header, which must be there to read. */
size_t fat_binary_size(const char *start);
/* These take an architecture such as 90, and give empty bytes if the fat binary has nothing that suits it or is
 * damaged. The PTX is that for the latest architecture that the device can run, and the cubin the one that the driver
 * picks. */
Bytes fat_binary_ptx(Arena *arena, Bytes fat_binary, int architecture);
Bytes fat_binary_cubin(Arena *arena, Bytes fat_binary, int architecture);

#endif
