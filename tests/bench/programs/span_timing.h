// The loop that times both our span and Tracy's zone.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>

// Runs `span` as often as the program's argument says, and prints the mean in nanoseconds.
template <class Span>
int print_span_cost(int argc, char** argv, Span span) {
  const long count = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (count <= 0) {
    std::fprintf(stderr, "usage: %s COUNT\n", argv[0]);
    return 2;
  }
  span();  // The first on a thread sets it up.
  const auto start = std::chrono::steady_clock::now();
  for (long index = 0; index < count; ++index) span();
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("%f\n", elapsed.count() / static_cast<double>(count));
  return 0;
}
