// The process groups that a trace of torch.profiler names.
#pragma once

#include <map>
#include <span>
#include <string>

#include "importers/json/value.h"
#include "trace/model/job_layout.h"

namespace stepscope::importers::chrome {

class Groups {
 public:
  // The header's "distributedInfo", which lists those that were there when the profiler started.
  void read_header(json::Value job);
  // Those of any event. Only a collective's tell anything.
  void read_arguments(std::span<const json::Member> arguments);

  void apply(trace::Source& source) const;

 private:
  // Null if there are too many.
  trace::ProcessGroup* find(json::Value name);

  std::map<std::string, trace::ProcessGroup> groups_;
};

}  // namespace stepscope::importers::chrome
