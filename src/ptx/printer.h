/* A tree as PTX text again, which this parser and NVIDIA's assembler both read. Registers and labels are named by their
 * numbers. Source lines are kept, but not comments, debugging sections, or pragmas other than "nounroll". */
#ifndef LATHE_PTX_PRINTER_H
#define LATHE_PTX_PRINTER_H

#include "ptx/ptx.h"

/* Indented, and without a line break. */
void ptx_print_instruction(Text *text, const PtxInstruction *instruction);
/* Fails for a function that the parser could not read, or that has a table of branch targets. */
bool ptx_print_module(Text *text, const PtxModule *module, Error *err);

#endif
