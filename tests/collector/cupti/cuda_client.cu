// A CUDA program for test_on_rig.py to record: cuda_client SCENE [TRACE...]. With traces, it
// records itself into each in turn.
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>
#include <span>
#include <stepscope/recorder.hpp>
#include <string>

// NOLINTNEXTLINE(misc-use-anonymous-namespace): the tests look for its plain name.
static __global__ void add_one(float* values) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

namespace {

constexpr std::size_t count = 64;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA error %d\n", status);
  std::exit(1);
}

struct Gpu {
  Gpu() {
    check(cudaMalloc(&values, count * sizeof(float)));
    check(cudaMemset(values, 0, count * sizeof(float)));
    check(cudaStreamCreate(&stream));
    check(cudaStreamCreate(&side_stream));
    check(cudaEventCreate(&event));
  }

  void launch(const char* range) const {
    const stepscope::Scope scope{range};
    const cudaLaunchConfig_t config{.gridDim = 2, .blockDim = count / 2, .stream = stream};
    check(cudaLaunchKernelEx(&config, add_one, values));
  }

  float* values = nullptr;
  cudaStream_t stream = nullptr;
  cudaStream_t side_stream = nullptr;
  cudaEvent_t event = nullptr;
};

const Gpu& gpu() {
  static const Gpu started;
  return started;
}

// Ten kernels in five steps.
void train() {
  for (int step = 0; step < 5; ++step) {
    gpu().launch("forward");
    gpu().launch("update");
    check(cudaEventRecord(gpu().event, gpu().stream));
    check(cudaStreamWaitEvent(gpu().side_stream, gpu().event));
    float loss = 0;
    check(cudaMemcpyAsync(&loss, gpu().values, sizeof loss, cudaMemcpyDeviceToHost,
                          gpu().side_stream));
    check(cudaStreamSynchronize(gpu().side_stream));
    stepscope::step();
  }
}

// Three replays of two kernels. The graph is built the first time.
void replay() {
  static cudaGraphExec_t ready = [] {
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(gpu().stream, cudaStreamCaptureModeGlobal));
    gpu().launch("captured");
    gpu().launch("captured");
    check(cudaStreamEndCapture(gpu().stream, &graph));
    cudaGraphExec_t made = nullptr;
    check(cudaGraphInstantiate(&made, graph));
    return made;
  }();
  for (int step = 0; step < 3; ++step) {
    {
      STEPSCOPE_SCOPE("replay");
      check(cudaGraphLaunch(ready, gpu().stream));
    }
    check(cudaStreamSynchronize(gpu().stream));
    stepscope::step();
  }
}

// Steps that are nearly all kernels, until the input is closed.
void toil() {
  for (pollfd input{.fd = STDIN_FILENO, .events = POLLIN}; poll(&input, 1, 0) <= 0;) {
    for (int kernel = 0; kernel < 20; ++kernel) gpu().launch("forward");
    check(cudaStreamSynchronize(gpu().stream));
    stepscope::step();
  }
}

void fork_in_between() {
  train();
  const pid_t child = fork();
  if (child == 0) {
    {
      STEPSCOPE_SCOPE("in the child");
    }
    std::exit(0);
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) std::exit(1);
  train();
}

void leave_without_sync() {
  train();
  gpu().launch("never awaited");
  std::exit(0);
}

// As PyTorch's hooks do when the program starts torch.profiler, which then subscribes.
void make_way_for_profiler() {
  train();
  void* plug_in = dlopen(std::getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
  reinterpret_cast<void (*)(const char*)>(dlsym(plug_in, "stepscope_cupti_hand_over"))(
      "it is taken");
  using Subscribe = int (*)(void**, void*, void*);
  const auto subscribe =
      reinterpret_cast<Subscribe>(dlsym(dlopen("libcupti.so.13", RTLD_NOW), "cuptiSubscribe"));
  void* subscriber = nullptr;
  if (subscribe(&subscriber, nullptr, nullptr) != 0) std::exit(1);
  train();
}

// It waits for a line on standard input.
void die() {
  train();
  std::getchar();
  std::raise(SIGKILL);
}

}  // namespace

int main(int count_of_words, char** words) {
  const std::map<std::string, void (*)()> scenes{{"train", train},
                                                 {"replay", replay},
                                                 {"toil", toil},
                                                 {"fork", fork_in_between},
                                                 {"no-sync", leave_without_sync},
                                                 {"hand-over", make_way_for_profiler},
                                                 {"die", die}};
  const auto scene = scenes.at(words[1]);
  if (count_of_words == 2) scene();
  // A trace named - is a run with no recording.
  for (const std::string trace : std::span{words + 2, words + count_of_words}) {
    std::optional<stepscope::Recording> recording;
    if (trace != "-") recording.emplace(trace);
    scene();
  }
}
