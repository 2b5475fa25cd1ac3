// Reads the plain data of pickle protocols 2 to 5. It knows no classes, so it can run nothing.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "importers/input_stream.h"
#include "importers/pickle/document.h"

namespace stepscope::importers::pickle {

enum class Ending : std::uint8_t {
  whole,
  cut_off,
  damaged,
  python_object,  // An instruction to import, call or look up something.
  over_limit,
};

struct Outcome {
  Value root = Value::none;  // With all that came before the ending, whichever that was.
  Ending ending = Ending::whole;
  std::uint64_t bytes_read = 0;
  std::string limit;  // "nests more than 100 deep"
};

bool has_header(std::string_view head);

// A record is a dict with one of `record_keys`. Reading gives up on a long stretch without one.
Outcome read(InputStream& input, std::span<const Value> record_keys, Document& document);

}  // namespace stepscope::importers::pickle
