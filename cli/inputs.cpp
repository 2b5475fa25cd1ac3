#include "cli/inputs.h"

#include "cli/console.h"
#include "importers/rank_batches.h"
#include "trace/error.h"
#include "trace/writer.h"

namespace stepscope::cli {

namespace fs = std::filesystem;

void Inputs::declare(Arguments& arguments) {
  arguments.add(paths_,
                {.names = "INPUT",
                 .help = "A trace of stepscope, torch.profiler or Nsight Systems, a memory "
                         "snapshot, a compile log, or a folder of them. Several are one job."});
}

void Inputs::read_with(auto import) const {
  std::vector<std::string> skipped;
  {
    ProgressLine line{"Reading"};
    import(
        std::vector<fs::path>{paths_.begin(), paths_.end()},
        importers::ImportOptions{.progress = [&](double done) { line.update(done); },
                                 .on_skip =
                                     [&](const fs::path& path, const std::string& what) {
                                       skipped.push_back("skipped " + path.string() + ": " + what);
                                     }});
    line.update(1);
  }
  for (const std::string& message : skipped) say(message);
}

void Inputs::read_into(trace::Sink& sink) const {
  read_with([&](const auto& paths, const auto& options) {
    importers::import_inputs(paths, sink, options);
  });
}

void Inputs::read_by_rank(const std::function<void(const trace::Model&)>& take) const {
  read_with([&](const auto& paths, const auto& options) {
    importers::import_by_rank(paths, take, options);
  });
}

void Inputs::convert_to(const fs::path& trace) const {
  trace::Writer writer{trace, trace::Writer::Mode::bulk};
  read_into(writer);
  writer.finish();
}

void Inputs::protect_from(const fs::path& output) const {
  for (const fs::path input : paths_) {
    std::error_code missing;
    const bool is_read_from_folder =
        fs::equivalent(input, fs::absolute(output).parent_path(), missing) &&
        importers::is_trace_file(output);
    if (is_read_from_folder || fs::equivalent(input, output, missing)) {
      throw trace::Error{output, "this is also an input, and inputs are never modified"};
    }
  }
}

std::string Inputs::title() const {
  return importers::title_of(std::vector<fs::path>{paths_.begin(), paths_.end()});
}

}  // namespace stepscope::cli
