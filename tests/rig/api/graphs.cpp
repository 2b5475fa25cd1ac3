// The runtime's calls that capture a stream into a graph, and replay it.
#include <cuda_runtime_api.h>

#include <utility>

#include "tests/rig/machine/streams.h"
#include "tests/rig/rig.h"

using namespace stepscope::rig;

namespace {

struct Executable {
  std::vector<Node> nodes;
  Tasks last_launch;  // Launches of one executable never overlap.
};

using Graphs = Handles<cudaGraph_t, std::vector<Node>>;
using Executables = Handles<cudaGraphExec_t, Executable>;

// Whether all of the capture comes before the end of the stream that began it.
bool is_joined(const Capture& capture, NodeIndices reached) {
  for (std::size_t index = capture.nodes.size(); index-- > 0;) {
    if (!reached.contains(index)) return false;
    reached.insert(capture.nodes[index].after.begin(), capture.nodes[index].after.end());
  }
  return true;
}

cudaStreamCaptureStatus capture_status_of(const Stream& stream) {
  if (!stream.capture) return cudaStreamCaptureStatusNone;
  return stream.capture->is_invalid ? cudaStreamCaptureStatusInvalidated
                                    : cudaStreamCaptureStatusActive;
}

cudaError_t instantiating(const char* name, cudaGraphExec_t* executable, cudaGraph_t graph) {
  return api(name, [&] {
    static std::uint32_t last_id = 0;
    std::vector<Node> nodes = *Graphs::at(graph);
    std::uint64_t node_id = std::uint64_t{++last_id} << 32;
    for (Node& node : nodes) {
      node.job.activity.graph = last_id;
      node.job.activity.graph_node = node_id++;
    }
    *executable = Executables::add({std::move(nodes)});
  });
}

void launch(Executable& executable, Stream& stream) {
  if (stream.capture)
    stream.capture->refuse(cudaErrorStreamCaptureUnsupported, "the stream is being captured");
  stream.tasks.insert(stream.tasks.end(), executable.last_launch.begin(),
                      executable.last_launch.end());
  stream.submit({});
  Tasks launched;
  for (const Node& node : executable.nodes) {
    Job job = node.job;
    job.activity.stream = stream.id;
    Tasks after = stream.tasks;
    for (const std::size_t index : node.after) after.push_back(launched[index]);
    launched.push_back(queue_task(std::move(job), std::move(after)));
  }
  stream.tasks.insert(stream.tasks.end(), launched.begin(), launched.end());
  stream.submit({});
  executable.last_launch = stream.tasks;
}

}  // namespace

bool stepscope::rig::is_capturing(cudaStream_t stream) {
  bool is_captured = false;
  locked([&] {
    if (stream == cudaStreamPerThread || Streams::all().contains(stream))
      is_captured = find_stream(stream)->capture != nullptr;
  });
  return is_captured;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode mode) {
  return api(__func__, [&] {
    const auto stream = find_stream(handle);
    require(!stream->is_legacy, cudaErrorStreamCaptureUnsupported,
            "the legacy stream cannot be captured");
    require(!stream->capture, cudaErrorIllegalState, "the stream is being captured already");
    stream->capture = std::make_shared<Capture>(Capture{mode, &this_thread(), stream.get()});
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  return api(__func__, [&] {
    *graph = nullptr;
    const auto origin = find_stream(handle);
    const auto capture = origin->capture;
    require(capture != nullptr, cudaErrorIllegalState, "the stream is not being captured");
    if (capture->origin != origin.get())
      capture->refuse(cudaErrorStreamCaptureUnmatched, "the capture began on another stream");
    require(capture->mode == cudaStreamCaptureModeRelaxed || capture->thread == &this_thread(),
            cudaErrorStreamCaptureWrongThread, "the capture began on another thread");
    const bool is_whole = is_joined(*capture, origin->nodes);
    capture->has_ended = true;
    for (const auto& [each, stream] : Streams::all()) {
      if (stream->capture != capture) continue;
      stream->capture = nullptr;
      stream->nodes.clear();
    }
    capture->check_valid();
    require(is_whole, cudaErrorStreamCaptureUnjoined, "a stream has not rejoined the capture");
    *graph = Graphs::add(std::move(capture->nodes));
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return api(__func__, [&] { *status = capture_status_of(*find_stream(stream)); });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return api_without_context(__func__, [&] { std::swap(*mode, this_thread().capture_mode); });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return api(__func__, [&] {
    require(!nodes, cudaErrorNotSupported, "the rig only counts nodes");
    *count = Graphs::at(graph)->size();
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long) {
  return instantiating(__func__, executable, graph);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long) {
  return instantiating(__func__, executable, graph);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return api(__func__, [&] { launch(*Executables::at(executable), *find_stream(stream)); });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return api(__func__, [&] { Graphs::remove(graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return api(__func__, [&] { Executables::remove(executable); });
}
