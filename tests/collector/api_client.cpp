// Trains for six steps and records the middle two through the API, into the file that is named.
// With a second argument, it exits in the middle of the recording.
#include <stepscope/recorder.hpp>

#include <cstdlib>

namespace {

void train_two_steps() {
  for (int step = 0; step < 2; ++step) {
    {
      STEPSCOPE_SCOPE("work");
    }
    stepscope::step();
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  train_two_steps();
  {
    const stepscope::Recording recording{argv[1]};
    train_two_steps();
    if (argc > 2) std::exit(0);
  }
  train_two_steps();
}
