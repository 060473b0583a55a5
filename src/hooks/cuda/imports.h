/* liblathe_interpose knows the functions of today's driver by name. A program that links a later one calls it unseen.
 */
#ifndef LATHE_HOOKS_CUDA_IMPORTS_H
#define LATHE_HOOKS_CUDA_IMPORTS_H

#include <stdbool.h>

/* False, for good and with a note in the ledger, once a loaded object links such a function whose calls would matter.
 * Cheap while nothing new has been loaded. */
bool imports_are_all_wrapped(bool (*matters)(const char *name));

#endif
