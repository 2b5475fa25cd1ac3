#pragma once

#include <vector>

#include "viewer/model/document.h"

namespace stepscope::viewer {

struct Arrow {
  EventRef from;
  EventRef to;

  auto operator<=>(const Arrow&) const = default;
};

// From operator to launch to kernel: for a GPU event its own, and for a span the first few that it
// launched.
std::vector<Arrow> arrows_of(const Document& document, const EventRef& event);

}  // namespace stepscope::viewer
