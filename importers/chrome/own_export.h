// What `stepscope export` adds to a Chrome trace where PyTorch's dialect has no place for it.
#pragma once

#include <optional>
#include <unordered_map>

#include "importers/chrome/event.h"
#include "importers/chrome/tracks.h"
#include "trace/model/catalog.h"

namespace stepscope::importers::chrome::own_export {

// Of the header, and of an event's arguments.
constexpr std::string_view key = "stepscope";

void read_source(json::Value facts, trace::Source& source);
// Gives a source of its own to each process that the export kept apart from the loop's.
void add_helpers(json::Value facts, trace::Catalog& catalog, Tracks& tracks);
// All but its name. Empty if the facts name no kind.
std::optional<trace::Site> read_site(json::Value facts, trace::Catalog& catalog);
void read_memory(json::Value facts, trace::Catalog& catalog, trace::MemoryEvent& event);

// These leave the time to the caller, and are empty for an event that is something else.
std::optional<trace::Step> read_step(const Event& event, trace::SourceId source);
std::optional<trace::Compile> read_compile(const Event& event, trace::Catalog& catalog,
                                           Tracks& tracks);
std::optional<trace::CounterSample> read_reading(const Event& event, trace::Catalog& catalog,
                                                 Tracks& tracks);

// A stack's text comes only with the first sample that has it.
class SampleReader {
 public:
  std::optional<trace::StackSample> read(const Event& event, trace::Catalog& catalog,
                                         Tracks& tracks);

 private:
  std::unordered_map<std::int64_t, trace::TextId> stacks_;
};

// Whether it only repeats other events, as a plot or as slices for people.
inline bool is_plot(const Event& event) {
  return event.category == "stepscope_memory" || event.category == "stepscope_view";
}

}  // namespace stepscope::importers::chrome::own_export
