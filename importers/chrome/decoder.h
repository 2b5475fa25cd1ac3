#pragma once

#include <memory>
#include <string_view>

#include "importers/chrome/event.h"

namespace stepscope::importers::chrome {

// Turns JSON text into events, with simdjson.
class Decoder {
 public:
  Decoder();
  ~Decoder();

  struct Decoded {
    std::size_t size = 0;
    std::size_t event_count = 0;  // Of the objects that have a phase.
  };

  // `text` is objects with commas between them, and may stop anywhere. Passes on each whole event
  // from its start, and stops before the first that is cut off or malformed.
  Decoded decode(std::string_view text, Listener& listener);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stepscope::importers::chrome
