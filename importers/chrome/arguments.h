#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "importers/chrome/event.h"
#include "importers/chrome/groups.h"
#include "trace/model/catalog.h"

namespace stepscope::importers::chrome {

// The ids by which one event refers to others. They differ from event to event.
struct Links {
  std::int64_t correlation = trace::absent;
  std::int64_t operator_id = trace::absent;
  std::int64_t sequence = trace::absent;
  std::int64_t waits_for = trace::absent;
  std::int64_t device = trace::absent;
  std::int64_t stream = trace::absent;
  bool has_forward_thread = false;  // Only a backward operator has one.
};

// The rest of an event's arguments, which thousands of events have in common.
struct Description {
  trace::ArgumentsId arguments{};
  trace::TextId module{};
  trace::TextId user_file{};
  std::uint32_t user_line = 0;
  std::optional<trace::Site> declared_site;  // By an export of ours. It has no name.
};

class ArgumentReader {
 public:
  ArgumentReader(trace::Catalog& catalog, Groups& groups) : catalog_{catalog}, groups_{groups} {}

  struct Result {
    Links links;
    Description description;
  };

  enum class Writer : std::uint8_t { other, xla };

  Result read(const Event& event, Writer writer = Writer::other);

 private:
  Description describe();
  void read_stack(std::string_view frames, trace::Arguments& arguments, Description& description);

  trace::Catalog& catalog_;
  Groups& groups_;
  std::vector<json::Member> shared_;
  std::string shared_text_;
  // By the raw text of the arguments, so that a repeat costs one look-up and no parsing.
  std::unordered_map<std::string, Description> known_;
  std::size_t known_bytes_ = 0;
};

}  // namespace stepscope::importers::chrome
