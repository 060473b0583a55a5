/* Copies and fills within a device's memory, as launches. As such they are recorded, held back and fused like kernels,
 * and a step that ends by copying one array over another stays in one piece. */
#ifndef LATHE_APPLY_FUSED_TRANSFERS_H
#define LATHE_APPLY_FUSED_TRANSFERS_H

#include "capture/app.h"

enum { TRANSFER_ARGUMENTS = 2 };

/* NULL if the ledger has no room for it. */
AppKernel *transfer_kernel(TransferKind kind);
/* Returns false unless the transfer is sure to succeed, and the host cannot see it happen. The launch points into
 * `transfer` and `arguments`. */
bool transfer_as_launch(const AppTransfer *transfer, AppArgument arguments[TRANSFER_ARGUMENTS], AppLaunch *launch);
bool is_transfer(const AppLaunch *launch);
/* Makes one of the application's launches, or the transfer that it stands for. */
bool launch_as_it_was(const AppLaunch *launch, Error *err);

#endif
