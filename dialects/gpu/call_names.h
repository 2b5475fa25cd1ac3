// What the names of a device's runtime calls and copies tell: those of CUDA and HIP, of Intel's
// Unified Runtime and Level Zero, of MTIA, and those that XLA gives them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "trace/model/vocabulary.h"

namespace stepscope::inline dialects {

trace::Role classify_runtime_call(std::string_view name);

// Whether it only queues its work, unless the memory that it copies is pageable.
bool is_asynchronous_call(std::string_view name);
bool is_graph_launch(std::string_view launch);
// Whether it waits for an event, and not for all of a stream or a device.
bool is_event_sync(std::string_view sync);
// Whether the user called it in order to wait, and not to get a value.
bool is_explicit_sync(std::string_view call_or_operator);
// Whether it asks if an event or a stream is done, and returns at once.
bool is_query(std::string_view call);
bool is_free(std::string_view allocation);
// Pinned memory is the host's, and a stream's pool serves the asynchronous calls from its cache.
bool asks_driver_for_device_memory(std::string_view allocation);

enum class CopyDirection : std::uint8_t { on_device, to_device, to_host };

struct CopyMeaning {
  CopyDirection direction = CopyDirection::on_device;
  std::optional<bool> is_pageable;  // Of the end on the host. AMD's tracer does not tell.
};

// For a name such as "Memcpy HtoD (Pageable -> Device)".
CopyMeaning classify_copy(std::string_view name);

}  // namespace stepscope::inline dialects
