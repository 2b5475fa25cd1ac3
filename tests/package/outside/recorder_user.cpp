#include <stepscope/recorder.hpp>

int main() {
  const stepscope::Recording recording{"own.sqlite"};
  for (int step = 0; step < 3; ++step) {
    {
      STEPSCOPE_SCOPE("work");
    }
    stepscope::step();
  }
}
