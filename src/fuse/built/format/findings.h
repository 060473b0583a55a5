/* What an application writes for each pattern while `lathe fuse` measures it. It is JSON:
 *
 *   stretches[]:  problem, original_seconds, chosen (the number of the choice that is kept, if one is)
 *     choices[]:  seconds. After the plan's own choices comes one with the fastest steps of them all
 *       steps[]:  form (or -1), differs, original_seconds, form_seconds[], from (its choice and step in the plan)
 *   graph:        saved_seconds, if the pattern is faster as a graph */
#ifndef LATHE_FUSE_BUILT_FORMAT_FINDINGS_H
#define LATHE_FUSE_BUILT_FORMAT_FINDINGS_H

#define FINDINGS_NAME "findings-%zu.json"

#endif
