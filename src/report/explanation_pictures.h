/* The pictures of an explanation's page, as inline SVG. None of them has any text of the user's. */
#ifndef LATHE_REPORT_EXPLANATION_PICTURES_H
#define LATHE_REPORT_EXPLANATION_PICTURES_H

#include "base/json.h"

/* A warp's access, or the ways that its lanes take; nothing for a cause that has neither. */
void draw_cause(Text *page, const json_t *cause);
void draw_roofline(Text *page, const json_t *launch);
/* The time that each of the GPU's resources needs, beside the launch's own. */
void draw_resources(Text *page, const json_t *launch);

#endif
