/* What Lathe has of this header is part of nvToolsExt.h. */
#include "../nvToolsExt.h"
