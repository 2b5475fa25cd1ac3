// The probe for C++ programs. Everything here costs one load and a branch when nothing records.
#pragma once

#include <stepscope/probe.h>

#include <source_location>
#include <string_view>

namespace stepscope {

inline bool is_recording() noexcept { return stepscope_is_recording() != 0; }
inline bool wants_detail() noexcept { return stepscope_wants_detail() != 0; }

inline stepscope_site site_of(std::string_view name, stepscope_kind kind,
                              stepscope_role role = STEPSCOPE_ROLE_NONE) noexcept {
  return stepscope_site_of(kind, role, name.data(), name.size(), nullptr, 0);
}

inline stepscope_site site_of(std::string_view name, stepscope_kind kind, stepscope_role role,
                              const std::source_location& where) noexcept {
  return stepscope_site_of(kind, role, name.data(), name.size(), where.file_name(), where.line());
}

// A span that lasts until the end of the block. For a fixed name, STEPSCOPE_SCOPE is faster.
class Scope {
 public:
  explicit Scope(std::string_view name, stepscope_kind kind = STEPSCOPE_KIND_RANGE,
                 stepscope_role role = STEPSCOPE_ROLE_NONE,
                 std::source_location where = std::source_location::current()) noexcept
      : open_{is_recording()} {
    if (open_) stepscope_begin(site_of(name, kind, role, where));
  }

  explicit Scope(stepscope_site site) noexcept : open_{is_recording()} {
    if (open_) stepscope_begin(site);
  }

  ~Scope() {
    if (open_) stepscope_end();
  }

  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  bool open_;
};

// Records a value, such as the loss, at this moment.
inline void counter(std::string_view name, double value) noexcept {
  if (is_recording()) stepscope_counter(site_of(name, STEPSCOPE_KIND_COUNTER), value);
}

// Marks the end of a step. A loop with an optimizer or a loader needs no mark.
inline void step() noexcept {
  if (is_recording()) stepscope_step();
}

}  // namespace stepscope

#define STEPSCOPE_JOIN_EXPANDED(left, right) left##right
#define STEPSCOPE_JOIN(left, right) STEPSCOPE_JOIN_EXPANDED(left, right)

// A span with a fixed name, from here to the end of the block: STEPSCOPE_SCOPE("augment");
#define STEPSCOPE_SCOPE(name)                                                                     \
  static const ::stepscope_site STEPSCOPE_JOIN(stepscope_site_, __LINE__) = ::stepscope::site_of( \
      name, STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_NONE, std::source_location::current());          \
  const ::stepscope::Scope STEPSCOPE_JOIN(stepscope_scope_, __LINE__) {                           \
    STEPSCOPE_JOIN(stepscope_site_, __LINE__)                                                     \
  }
