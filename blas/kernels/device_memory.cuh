// The memory that products need beside their matrices, in a program whose threads, streams and graphs Lathe does not
// own.
//
// A call takes its workspace from a pool, in stream order, and gives it straight back. So streams share one reserve,
// nothing waits on the host, and the driver reclaims the reserve if the program's own allocations need it.
//
// A captured call cannot do so, since a graph with allocation nodes cannot be cloned, nested or instantiated twice.
// Each stream of a capture gets ordinary memory instead, which is freed once the graph and all its copies have gone.
#pragma once

#include <lathe/gemm/schedule.cuh>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace lathe {
namespace blas {

// The memory of one call.
struct Scratch {
    void *workspace = nullptr, *tickets = nullptr;
    bool is_from_pool = false;
};

// One for each CUDA context. It is never destroyed, since the driver may be gone by the time that it could be.
class DeviceMemory {
  public:
    explicit DeviceMemory(size_t bytes_of_tickets) : ticket_bytes(bytes_of_tickets) {}

    cudaError_t create_pool(long long limit_bytes) {
        int device;
        size_t free_bytes, total_bytes;
        LATHE_TRY(cudaGetDevice(&device));
        LATHE_TRY(cudaMemGetInfo(&free_bytes, &total_bytes));
        most_bytes = limit_bytes < 0 ? total_bytes / 16 : limit_bytes;

        cudaMemPoolProps properties = {};
        properties.allocType = cudaMemAllocationTypePinned;
        properties.location = {cudaMemLocationTypeDevice, device};
        LATHE_TRY(cudaMemPoolCreate(&pool, &properties));

        int no = 0; // The pool must not make one stream wait for another.
        LATHE_TRY(cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &no));
        return cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &most_bytes);
    }

    cudaError_t take(cudaStream_t stream, size_t bytes, Scratch &scratch) {
        cudaStreamCaptureStatus status;
        unsigned long long capture;
        cudaGraph_t graph;
        LATHE_TRY(cudaStreamGetCaptureInfo(stream, &status, &capture, &graph));
        if (bytes == 0)
            return cudaSuccess;

        const std::lock_guard<std::mutex> guard(lock);
        if (status == cudaStreamCaptureStatusNone)
            return take_from_pool(stream, bytes, scratch);
        if (status == cudaStreamCaptureStatusActive)
            return take_for_graph(stream, capture, graph, bytes, scratch);
        return cudaErrorStreamCaptureInvalidated;
    }

    static void give_back(cudaStream_t stream, const Scratch &scratch) {
        if (scratch.is_from_pool)
            cudaFreeAsync(scratch.workspace, stream);
    }

    const size_t ticket_bytes;
    size_t most_bytes = 0; // for one call

  private:
    struct GraphMemory {
        std::vector<void *> allocations; // the tickets, then ever larger workspaces
        size_t latest_bytes = 0;
        std::atomic<bool> is_graph_gone{false};
    };

    // Streams come and go unseen, so only this many keep their tickets. On later ones each call clears its own.
    static constexpr size_t most_remembered_streams = 256;

    cudaError_t take_from_pool(cudaStream_t stream, size_t bytes, Scratch &scratch) {
        free_finished_graphs(stream);
        unsigned long long id;
        LATHE_TRY(cudaStreamGetId(stream, &id));
        if (!tickets_of_stream.count(id) && tickets_of_stream.size() < most_remembered_streams) {
            void *tickets;
            LATHE_TRY(cudaMallocFromPoolAsync(&tickets, ticket_bytes, pool, stream));
            LATHE_TRY(cudaMemsetAsync(tickets, 0, ticket_bytes, stream));
            tickets_of_stream[id] = tickets;
        }

        const auto known = tickets_of_stream.find(id);
        LATHE_TRY(cudaMallocFromPoolAsync(&scratch.workspace, bytes + ticket_bytes, pool, stream));
        scratch.is_from_pool = true;
        if (known != tickets_of_stream.end()) {
            scratch.tickets = known->second;
            return cudaSuccess;
        }
        scratch.tickets = static_cast<char *>(scratch.workspace) + bytes;
        return cudaMemsetAsync(scratch.tickets, 0, ticket_bytes, stream);
    }

    // The driver calls back when the last copy of the graph has been destroyed and has stopped running.
    static cudaError_t tie_to_graph(cudaGraph_t graph, GraphMemory *memory) {
        const auto mark_gone = [](void *tied) { static_cast<GraphMemory *>(tied)->is_graph_gone = true; };
        cudaUserObject_t object;
        LATHE_TRY(cudaUserObjectCreate(&object, memory, mark_gone, 1, cudaUserObjectNoDestructorSync));
        return cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove);
    }

    cudaError_t take_for_graph(cudaStream_t stream, unsigned long long capture, cudaGraph_t graph, size_t bytes,
                               Scratch &scratch) {
        GraphMemory &memory = graphs[{capture, stream}];
        void *allocation;
        if (memory.allocations.empty()) {
            LATHE_TRY(cudaMalloc(&allocation, ticket_bytes));
            memory.allocations.push_back(allocation);
            LATHE_TRY(cudaMemsetAsync(allocation, 0, ticket_bytes, stream));
            LATHE_TRY(tie_to_graph(graph, &memory));
        }

        // Earlier nodes keep the smaller workspaces. Growing by half at least bounds their sum.
        if (bytes > memory.latest_bytes) {
            const size_t grown = std::max(bytes, std::min(memory.latest_bytes / 2 * 3, most_bytes));
            LATHE_TRY(cudaMalloc(&allocation, grown));
            memory.allocations.push_back(allocation);
            memory.latest_bytes = grown;
        }
        scratch = {memory.allocations.back(), memory.allocations.front()};
        return cudaSuccess;
    }

    // The callback may not call CUDA, so the next call that is not captured does this.
    void free_finished_graphs(cudaStream_t stream) {
        for (auto entry = graphs.begin(); entry != graphs.end();) {
            if (!entry->second.is_graph_gone) {
                ++entry;
                continue;
            }
            for (void *allocation : entry->second.allocations)
                cudaFreeAsync(allocation, stream);
            entry = graphs.erase(entry);
        }
    }

    cudaMemPool_t pool = nullptr;
    std::mutex lock;
    std::map<unsigned long long, void *> tickets_of_stream;
    std::map<std::pair<unsigned long long, cudaStream_t>, GraphMemory> graphs;
};

} // namespace blas
} // namespace lathe
