#include "cli/inputs.h"

#include <set>

#include "base/error.h"
#include "cli/console.h"

namespace stepscope::cli {
namespace {

namespace fs = std::filesystem;

// A folder may hold a log for each of thousands of ranks, so only the first few are named.
class Notes {
 public:
  // A job may be read more than once, and what is told again counts once.
  void add(const std::string& text) {
    if (all_.insert(text).second && first_.size() < most_named) first_.push_back(text);
  }

  void tell(const std::string& in_all) const {
    for (const std::string& text : first_) say(text);
    if (all_.size() > first_.size()) say("in all, " + std::to_string(all_.size()) + ' ' + in_all);
  }

 private:
  static constexpr std::size_t most_named = 8;

  std::set<std::string> all_;
  std::vector<std::string> first_;
};

}  // namespace

void Inputs::declare(Arguments& arguments) {
  arguments.add(paths_, {.names = "INPUT",
                         .help = "A trace of stepscope, torch.profiler or Nsight Systems, a memory "
                                 "snapshot, a compile log, or a folder of them. Several are one "
                                 "job, and - is standard input."});
}

void Inputs::declare_step_range(Arguments& arguments) {
  arguments.add(step_range_, {"--step-range",
                              "Take each range of this name for a step, as `record` can.", "NAME"});
}

void Inputs::open(const std::function<void(const inputs::Job&)>& use) const {
  Notes skipped;
  Notes leftovers;
  {
    ProgressLine line{"Reading"};
    const inputs::Observer observer{.progress = [&](double done) { line.update(done); },
                                    .on_skip =
                                        [&](const fs::path& path, const std::string& why) {
                                          skipped.add("skipped " + path.string() + ": " + why);
                                        },
                                    .on_leftover =
                                        [&](const fs::path& folder) {
                                          leftovers.add("reading on in " + folder.string() +
                                                        ", which a killed recorder has left");
                                        }};
    use(inputs::Job{{paths_.begin(), paths_.end()}, observer, step_range_});
    line.update(1);
  }
  skipped.tell("files were skipped");
  leftovers.tell("folders of spools were read");
}

void Inputs::protect_from(const fs::path& output) const {
  if (job().reads_file(output))
    throw Error{output, "this is also an input, and inputs are never modified"};
}

}  // namespace stepscope::cli
