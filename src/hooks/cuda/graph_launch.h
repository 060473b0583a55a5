/* Follows the application's executable graphs, and steps in when one is launched. */
#ifndef LATHE_HOOKS_CUDA_GRAPH_LAUNCH_H
#define LATHE_HOOKS_CUDA_GRAPH_LAUNCH_H

#include "hooks/cuda/launch.h"

/* After the application has instantiated the graph, and after it has updated the executable one from it. */
void graphs_note_new(CuGraphExec exec, CuGraph contents, CuContext context);
void graphs_note_contents(CuGraphExec exec, CuGraph contents, CuContext context);
void graphs_note_kernel_update(CuGraphExec exec, CuGraphNode handle, const CuKernelNode *parameters);
void graphs_note_other_update(CuGraphExec exec);
/* The application has disabled or enabled a node. */
void graphs_note_switched_node(CuGraphExec exec);
void graphs_forget(CuGraphExec exec);

/* For a capture: counts the graph's launches, and returns the graph that the application's call is to launch. That is
 * an empty one if the nodes have been launched here. */
CuGraphExec graphs_watch_launch(CuGraphExec exec, AppQueue queue);
/* For apply: returns true if it has launched the graph, or one with replacements in it. */
bool graphs_apply_launch(CuGraphExec exec, AppQueue queue, CuResult *result);

#endif
