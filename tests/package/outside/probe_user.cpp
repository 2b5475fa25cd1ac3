#include <stepscope/probe.hpp>

int main() {
  for (int step = 0; step < 3; ++step) {
    {
      STEPSCOPE_SCOPE("work");
    }
    stepscope::step();
  }
}
