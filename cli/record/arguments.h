// The options that `stepscope record` and `stepscope.record()` share.
#pragma once

#include <optional>
#include <string>

#include "cli/command.h"
#include "collector/recorder/launch/record_command.h"

namespace stepscope::cli {

class RecordArguments {
 public:
  void declare(Arguments& arguments);
  // Throws std::invalid_argument, which names the option.
  recorder::RecordOptions options() const;

 private:
  void declare_limits(Arguments& arguments);
  recorder::DetailLimits limits() const;

  recorder::RecordOptions options_;
  bool has_all_detail_ = false;
  std::optional<std::int64_t> spool_mb_;
  std::optional<std::int64_t> sample_rate_;
  std::optional<std::string> hang_after_;
  std::optional<std::string> overhead_;
  std::optional<std::string> max_size_;
  std::optional<std::int64_t> skip_first_;
  std::optional<std::int64_t> wait_;
  std::optional<std::int64_t> warmup_;
  std::optional<std::int64_t> active_;
  std::optional<std::int64_t> repeat_;
};

}  // namespace stepscope::cli
