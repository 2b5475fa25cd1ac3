// All that is known of one event, in words.
#pragma once

#include <string>
#include <vector>

#include "viewer/model/document.h"

namespace stepscope::viewer {

struct Details {
  struct Fact {
    std::string label;
    std::string value;  // Safe to draw. It may have several lines.
  };
  struct Link {
    std::string label;
    EventRef event;
  };

  std::string as_text() const;

  std::string title;
  std::vector<Fact> facts;
  std::vector<Link> links;
};

Details details_of(const Document& document, const EventRef& event);

}  // namespace stepscope::viewer
