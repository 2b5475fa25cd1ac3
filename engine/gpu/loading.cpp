#include "engine/gpu/loading.h"

#include <dlfcn.h>

#include <atomic>

#include "engine/backend/registry.h"
#include "engine/core/errors.h"
#include "engine/core/plug_in.h"
#include "engine/memory/storage.h"

namespace stepscope::engine::gpu {
namespace {

struct Loaded {
  Runtime* runtime = nullptr;
  std::string reason{};
};

std::atomic<int> first_device = -1;

std::shared_ptr<std::byte> scratch(int device, std::int64_t bytes) {
  const auto storage = std::make_shared<Storage>(allocator_for(Device::cuda(device)), bytes);
  return {storage, storage->data()};
}

Loaded load() {
  const PlugInEntry entry =
      open_plug_in("libstepscope_cuda.so", "stepscope_cuda_runtime_1", RTLD_LOCAL);
  if (!entry.is_installed) return {.reason = "this build of stepscope has no CUDA plug-in"};
  if (!entry.address) return {.reason = "the CUDA plug-in does not load (" + entry.error + ")"};
  static const EngineServices services{.scratch = scratch};
  try {
    return {reinterpret_cast<decltype(&stepscope_cuda_runtime_1)>(entry.address)(&services)};
  } catch (const std::runtime_error& error) {
    return {.reason = error.what()};
  }
}

const Loaded& loaded() {
  static const Loaded* const once = new Loaded{load()};
  return *once;
}

template <class Error>
[[noreturn]] void throw_named(std::string_view operation, const Error& error) {
  // One from the engine's allocator, which the plug-in calls back, has the name already.
  if (std::string_view{error.what()}.starts_with(error_message(operation, "", {}))) throw;
  fail<Error>(operation, "{}", error.what());
}

}  // namespace

const std::string& why_unavailable() { return loaded().reason; }

Runtime& runtime() { return *loaded().runtime; }

void expect_available(Device device, std::string_view operation) {
  if (!device.is_cuda()) fail(operation, "{} is not a GPU", device);
  if (!loaded().runtime) {
    fail<std::runtime_error>(operation, "{} is not available: {}", device, why_unavailable());
  }
  const int count = runtime().device_count();
  if (device.index() < 0 || device.index() >= count) {
    fail<std::runtime_error>(operation, "{} is not available: this process sees {} GPU{}", device,
                             count, count == 1 ? "" : "s");
  }
  if (int none = -1; first_device == none)
    first_device.compare_exchange_strong(none, device.index());
}

std::optional<int> first_device_in_use() {
  const int device = first_device;
  return device < 0 ? std::nullopt : std::optional{device};
}

void rethrow_named(std::string_view operation) {
  try {
    throw;
  } catch (const std::out_of_range& error) {
    throw_named(operation, error);
  } catch (const std::invalid_argument& error) {
    throw_named(operation, error);
  } catch (const std::runtime_error& error) {
    throw_named(operation, error);
  }
}

}  // namespace stepscope::engine::gpu
