#include "cli/export/targets.h"

#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>
#include <optional>

#include "base/error.h"
#include "cli/console.h"
#include "cli/inputs.h"
#include "cli/outputs.h"
#include "inputs/file_kinds.h"

namespace stepscope::cli {
namespace {

namespace fs = std::filesystem;
using exporters::Output;

constexpr std::string_view rank_mark = "%r";

bool is_stream_name(const std::string& name) {
  return is_standard_output(name) || inputs::is_stream(name);
}

std::optional<std::pair<std::uint64_t, std::uint64_t>> identity_of(const fs::path& path) {
  struct stat facts{};
  if (stat(path.c_str(), &facts) != 0) return std::nullopt;
  return std::pair{facts.st_dev, facts.st_ino};
}

}  // namespace

ExportTargets::ExportTargets(std::string pattern, const std::vector<std::string>& inputs,
                             bool replaces_traces)
    : pattern_{std::move(pattern)}, replaces_traces_{replaces_traces} {
  for (const std::string& input : inputs) {
    if (const auto identity = identity_of(Inputs{input}.job().paths().front()))
      inputs_.emplace(*identity, input);
  }
  if (!is_by_rank()) check(pattern_);
}

bool ExportTargets::is_by_rank() const { return pattern_.find(rank_mark) != std::string::npos; }

bool ExportTargets::is_stream() const { return is_stream_name(pattern_); }

std::string ExportTargets::name_for(std::int64_t rank) const {
  std::string name = pattern_;
  for (auto at = name.find(rank_mark); at != std::string::npos; at = name.find(rank_mark))
    name.replace(at, rank_mark.size(), std::to_string(rank));
  return name;
}

void ExportTargets::check(const std::string& name) const {
  if (is_stream_name(name)) return;
  check_writable(name);
  for (const fs::path& path : {fs::path{name}, fs::absolute(name).parent_path()}) {
    if (const auto identity = identity_of(path); identity && inputs_.contains(*identity))
      Inputs{inputs_.at(*identity)}.protect_from(name);
  }
  // As in `export -o *.json`, where the first trace is taken for the output.
  if (!replaces_traces_ && inputs::is_trace_file(name))
    throw Error{name, "this is a trace; --force replaces it"};
}

void ExportTargets::write(const std::string& name, const std::function<void(Output&)>& make) {
  if (is_by_rank()) check(name);
  const auto make_pieces = [&](const WritePiece& write) {
    Output out{write, name.ends_with(".gz") ? Output::Encoding::gzip : Output::Encoding::plain};
    make(out);
    out.finish();
  };
  if (is_standard_output(name)) {
    make_pieces([](std::string_view piece) {
      std::cout << piece;
      flush_results();
    });
  } else if (is_stream_name(name)) {
    write_pieces(name, make_pieces);
  } else {
    const ProgressLine catches_interrupts{"Writing"};
    unfinished_.erase(name);
    const OutputFile& file = unfinished_.try_emplace(name, name).first->second;
    std::ofstream stream{file.path(), std::ios::binary};
    const auto check_stream = [&] {
      if (!stream) throw Error{name, std::string{"cannot write: "} + std::strerror(errno)};
    };
    make_pieces([&](std::string_view piece) {
      stream << piece;
      check_stream();
      ProgressLine::check_interrupt();
    });
    stream.close();
    check_stream();
  }
}

void ExportTargets::commit() {
  for (auto& [name, file] : unfinished_) file.commit();
  flush_results();
}

}  // namespace stepscope::cli
