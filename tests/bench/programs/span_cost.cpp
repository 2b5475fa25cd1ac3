#include <stepscope/probe.hpp>

#include "tests/bench/programs/span_timing.h"

int main(int argc, char** argv) {
  return print_span_cost(argc, argv, [] { STEPSCOPE_SCOPE("span"); });
}
