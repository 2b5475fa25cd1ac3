// two_windows FIRST SECOND REPLAYS: records one CUDA graph in two recordings of one process, and
// replays it unrecorded in between. Some versions of CUPTI give wrong ids in the second.
#include <stepscope/cuda.hpp>
#include <stepscope/engine.hpp>
#include <stepscope/recorder.hpp>

#include <cstdio>
#include <stdexcept>
#include <string>

using namespace stepscope;

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument{"usage: two_windows FIRST SECOND REPLAYS"};
  const Tensor input = to(ones({16, 16}), Device::cuda());
  const auto function = compile("square", [](const Tensor& x) { return relu(matmul(x, x) + 1.0); },
                                {"x"}, {.cuda_graph = true});
  const auto call = [&](int times) {
    for (int time = 0; time < times; ++time) {
      if (sum(function(input)).item() != 16 * 16 * 17) throw std::runtime_error{"a wrong result"};
      step();
    }
    cuda::synchronize();
  };

  const int replays = std::stoi(argv[3]);
  constexpr int calls_before_replay = 3;  // To trace, warm up and capture.
  Recording first{argv[1]};
  call(calls_before_replay + replays);
  first.stop();
  call(replays);
  Recording second{argv[2]};
  call(replays);
  second.stop();
} catch (const std::exception& error) {
  std::fprintf(stderr, "two_windows: %s\n", error.what());
  return 2;
}
