#pragma once

#include <gtest/gtest.h>
#include <stepscope/cuda.hpp>

namespace stepscope::test {

// A fixture for tests that run on a GPU, or under on_rig.
class NeedsGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!cuda::is_available()) GTEST_SKIP() << "needs a GPU: " << cuda::why_unavailable();
  }
};

}  // namespace stepscope::test
