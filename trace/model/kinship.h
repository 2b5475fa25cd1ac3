// What a recorded process is to its job: a rank's own, one that assists a rank, or no rank at all.
// This is stored in the source's rank and metadata, and no consumer needs to know a key.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "trace/model/catalog.h"

namespace stepscope::trace {

// False for a launcher, for its helpers, and for a process of an attempt that is not judged. Such a
// source is in a model's catalog, but in none of its ranks. A running process may gain or lose its
// rank until its job has started up.
inline bool has_rank(const Source& source) { return source.rank != absent; }

enum class Kin : std::uint8_t {
  none,       // A rank's own process, or one that has nothing to do with any.
  launcher,   // Ranks descend from it.
  assistant,  // It descends from a rank's process, as a loader's worker does, and has that rank.
};

Kin kin_of(const Source& source);
void note_kin(Source& source, Kin kin);

// Whether it only works for another process: an assistant, a loader's worker, or a helper whose
// failure a job that succeeded has dealt with.
bool assists(const Source& source);
std::optional<std::int64_t> loader_worker_of(const Source& source);

// A probe describes its process with this key and its pid once that begins to join a process group.
// The pid tells it from a forked child, which inherits all descriptions.
constexpr const char* joined_key = "joined";
bool has_joined(const Source& source);

// The same for all processes under one `stepscope record`. Empty for any other source.
std::string_view recording_of(const Source& source);
void note_recording(Source& source, std::string_view name);

// Of a job that was restarted, an attempt that is not the one judged. They count from 0.
struct OtherAttempt {
  std::size_t number = 0;
  std::size_t judged = 0;
  std::int64_t rank = absent;  // What the source had in it.
};

std::optional<OtherAttempt> other_attempt_of(const Source& source);
// Takes its rank away, or gives it back if the two are the same.
void note_attempt(Source& source, std::size_t number, std::size_t judged);

// Empty if the source has none.
std::string_view entry_of(const Source& source, const char* key);

}  // namespace stepscope::trace
