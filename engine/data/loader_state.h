#pragma once

#include <stepscope/probe.h>
#include <stepscope/data/loader.hpp>

#include <cstdint>
#include <memory>

namespace stepscope::data {

// What a loader shares with the loops over it. Workers only read it, and never `next_epoch`.
struct LoaderState {
  std::shared_ptr<const Dataset> dataset;  // With the transform applied.
  LoaderOptions options;                   // The seed is set.
  stepscope_site wait_site = 0;
  stepscope_site work_site = 0;
  std::int64_t next_epoch = 0;
};

}  // namespace stepscope::data
