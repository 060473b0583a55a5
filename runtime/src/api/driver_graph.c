/* The driver API's captured graphs. */
#include "api/driver.h"

static cudaError_t get_capture_status(CUstream stream, CUstreamCaptureStatus *status) {
    enum cudaStreamCaptureStatus found;
    REQUIRE(status);
    TRY(cudaStreamIsCapturing(stream, &found));

    *status = (CUstreamCaptureStatus)found;
    return cudaSuccess;
}

/* clang-format off */
FORWARD(cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode),
        cudaStreamBeginCapture(stream, (enum cudaStreamCaptureMode)mode))
FORWARD(cuStreamEndCapture, (CUstream stream, CUgraph *graph), cudaStreamEndCapture(stream, graph))
FORWARD(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status), get_capture_status(stream, status))
FORWARD(cuGraphInstantiateWithFlags, (CUgraphExec *executable, CUgraph graph, unsigned long long flags),
        cudaGraphInstantiateWithFlags(executable, graph, flags))
FORWARD(cuGraphLaunch, (CUgraphExec executable, CUstream stream), cudaGraphLaunch(executable, stream))
FORWARD(cuGraphExecDestroy, (CUgraphExec executable), cudaGraphExecDestroy(executable))
FORWARD(cuGraphDestroy, (CUgraph graph), cudaGraphDestroy(graph))
/* clang-format on */
