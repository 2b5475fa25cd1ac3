#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace stepscope {

enum class DeviceType : std::uint8_t { cpu, cuda, meta };

// Where a tensor's memory is. Creating a tensor on a device that is not available throws.
class Device {
 public:
  constexpr Device() = default;
  // Reads "cpu", "meta", "cuda" or "cuda:1".
  explicit Device(std::string_view name);

  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int index = 0) { return {DeviceType::cuda, index}; }
  // Its tensors have shapes and no data. Every operator runs on them, and computes nothing.
  static constexpr Device meta() { return {DeviceType::meta, 0}; }

  constexpr DeviceType type() const { return type_; }
  constexpr int index() const { return index_; }
  constexpr bool is_cpu() const { return type_ == DeviceType::cpu; }
  constexpr bool is_cuda() const { return type_ == DeviceType::cuda; }
  constexpr bool is_meta() const { return type_ == DeviceType::meta; }
  constexpr bool operator==(const Device&) const = default;

 private:
  constexpr Device(DeviceType type, int index) : type_{type}, index_{index} {}

  DeviceType type_ = DeviceType::cpu;
  int index_ = 0;
};

std::string to_string(Device device);

// While one lives, this thread's operators take tensors from any device, return meta tensors, and
// change no data. A model that is built in one takes no memory.
class MetaScope {
 public:
  MetaScope() { ++depth_; }
  ~MetaScope() { --depth_; }
  MetaScope(const MetaScope&) = delete;
  MetaScope& operator=(const MetaScope&) = delete;

  static bool is_active() { return depth_ > 0; }

 private:
  // NOLINTNEXTLINE(readability-identifier-naming): it is a private member.
  static inline constinit thread_local int depth_ = 0;
};

// How many threads an operator on the CPU may use, whichever thread calls it.
void set_num_threads(int count);
int get_num_threads();

}  // namespace stepscope
