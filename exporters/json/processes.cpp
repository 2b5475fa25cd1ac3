#include "exporters/json/processes.h"

#include <array>

namespace stepscope::exporters {
namespace {

Json span_json(const analyzer::OpenSpan& span) {
  return {{"name", span.name},
          {"module", or_null(span.module)},
          {"location", or_null(span.location)},
          {"open_ns", span.open_ns}};
}

Json thread_json(const analyzer::OpenThread& thread) {
  return {{"name", or_null(thread.name)},
          {"tid", thread.tid},
          {"open_spans", array_of(thread.spans, span_json)}};
}

}  // namespace

Json process_json(const analyzer::Process& process) {
  constexpr std::array states{"exited", "died", "recording"};
  return {{"pid", process.pid},
          {"command", process.command},
          {"state", states.at(static_cast<std::size_t>(process.state))},
          {"exit_status", or_null(process.exit_status)},
          {"threads", array_of(process.threads, thread_json)}};
}

}  // namespace stepscope::exporters
