// The verdict on a hang in sentences, for the finding and for the recorder's message alike.
#pragma once

#include <string>
#include <vector>

#include "analyzer/hang/hang.h"

namespace stepscope::analyzer {

struct HangWords {
  std::string title;
  std::vector<std::string> sentences;
  std::string location;              // The user's line that is the likeliest cause. May be empty.
  std::optional<std::int64_t> rank;  // The one that is there, or else the first suspect.
  std::string fix;
};

HangWords words_for(const Hang& hang);

// "all_reduce", or "recv from rank 3".
std::string name_call(const trace::LoggedCollective& call);
// "train.py:41" for "/home/me/train.py:41".
std::string short_location(std::string_view location);

}  // namespace stepscope::analyzer
