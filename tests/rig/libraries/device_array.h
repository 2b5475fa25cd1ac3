// For the doubles' own tests.
#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <vector>

namespace stepscope::rig {

template <class Element = float>
class DeviceArray {
 public:
  explicit DeviceArray(const std::vector<Element>& values) : size_{values.size()} {
    EXPECT_EQ(cudaMalloc(&memory_, size_ * sizeof(Element)), cudaSuccess);
    EXPECT_EQ(cudaMemcpy(memory_, values.data(), size_ * sizeof(Element), cudaMemcpyHostToDevice),
              cudaSuccess);
  }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(memory_); }

  Element* data() const { return static_cast<Element*>(memory_); }

  std::vector<Element> read() const {
    std::vector<Element> values(size_);
    EXPECT_EQ(cudaMemcpy(values.data(), memory_, size_ * sizeof(Element), cudaMemcpyDeviceToHost),
              cudaSuccess);
    return values;
  }

 private:
  void* memory_ = nullptr;
  std::size_t size_;
};

}  // namespace stepscope::rig
