#include "exporters/json/crash.h"

#include "analyzer/ending/words.h"

namespace stepscope::exporters {

Json crash_json(const analyzer::Crash* crash) {
  if (crash == nullptr) return {};
  const bool has_signal = crash->cause == analyzer::Crash::Cause::signal;
  return {{"cause", trace::name_of(crash->cause)},
          {"rank", or_null(crash->rank)},
          {"host", or_null(crash->host)},
          {"pid", or_null(crash->pid)},
          {"is_launcher", crash->is_launcher},
          {"loader_worker", or_null(crash->loader_worker)},
          {"steps", crash->steps},
          {"exception", or_null(crash->exception)},
          {"signal", or_null(analyzer::signal_of(has_signal ? crash->exit_status.value_or(0) : 0))},
          {"exit_status", or_null(crash->exit_status)},
          {"location", or_null(crash->location)},
          {"function", or_null(crash->function)},
          {"suspect_ranks", crash->suspects.all()},
          {"victim_ranks", crash->victims.all()},
          {"summary", crash->summary}};
}

}  // namespace stepscope::exporters
