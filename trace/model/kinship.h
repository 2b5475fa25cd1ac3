// What a recorded process is to its job: a rank's own, one that assists a rank, or no rank at all.
// This is stored in the source's rank and metadata, and no consumer needs to know a key.
#pragma once

#include <cstdint>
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

// A probe describes its process with this key and its pid once that begins to join a process group.
// The pid tells it from a forked child, which inherits all descriptions.
constexpr const char* joined_key = "joined";
bool has_joined(const Source& source);

// The same for all processes under one `stepscope record`. Empty for any other source.
std::string_view recording_of(const Source& source);
void note_recording(Source& source, std::string_view name);

}  // namespace stepscope::trace
