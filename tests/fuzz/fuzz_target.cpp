// libFuzzer's way into each parser: fuzz_target --parser=NAME CORPUS...
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <span>
#include <string>

#include "base/error.h"
#include "base/scratch_file.h"
#include "importers/chrome/importer.h"
#include "importers/compile_log/importer.h"
#include "importers/flight/importer.h"
#include "importers/formats.h"
#include "importers/memory_timeline/importer.h"
#include "importers/nsight/importer.h"
#include "importers/snapshot/importer.h"
#include "tests/support/python_image.h"
#include "trace/model/model.h"

namespace stepscope::importers {
namespace {

using Parser = void (*)(const std::filesystem::path&, trace::Sink&);

template <void (*Import)(InputStream&, trace::Sink&)>
void from_stream(const std::filesystem::path& path, trace::Sink& sink) {
  InputStream input{path};
  Import(input, sink);
}

void read_python_memory(const std::filesystem::path& path, trace::Sink& /*sink*/) {
  sampler::PythonImage image;
  std::ifstream file{path, std::ios::binary};
  image.bytes.assign(std::istreambuf_iterator<char>{file}, {});
  sampler::read_all_stacks(image);
}

// Each has its seeds in a folder of that name.
const std::map<std::string, Parser, std::less<>> parsers{
    {"chrome", from_stream<import_chrome_trace>},
    {"compile_log", from_stream<import_compile_log>},
    {"flight", from_stream<import_flight_record>},
    {"memory_timeline", from_stream<import_memory_timeline>},
    {"snapshot", from_stream<import_memory_snapshot>},
    {"nsight", [](const auto& path, auto& sink) { import_nsight_export(path, sink, {}); }},
    {"python_memory", read_python_memory},
    // Telling formats apart, gzip, UTF-16 and our own trace files.
    {"any_file", [](const auto& path, auto& sink) { import_file(path, sink, {}); }},
};

Parser chosen = nullptr;

void choose(std::span<char* const> words) {
  constexpr std::string_view option = "--parser=";
  for (const std::string_view word : words) {
    const auto found = parsers.find(word.starts_with(option) ? word.substr(option.size()) : "");
    if (found != parsers.end()) chosen = found->second;
  }
  if (chosen != nullptr) return;
  std::fputs("give --parser=NAME, with the name of a folder of seeds\n", stderr);
  std::exit(2);
}

void parse(std::span<const std::uint8_t> bytes) {
  static const ScratchFile file;
  static const int descriptor = open(file.path().c_str(), O_WRONLY);
  if (pwrite(descriptor, bytes.data(), bytes.size(), 0) != std::ssize(bytes) ||
      ftruncate(descriptor, std::ssize(bytes)) != 0) {
    std::abort();
  }
  trace::ModelBuilder builder;
  try {
    chosen(file.path(), builder);
  } catch (const Error&) {
    return;  // A clear refusal is a right answer. Any other exception is not.
  }
  std::move(builder).finish();
}

}  // namespace
}  // namespace stepscope::importers

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer's own.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  stepscope::importers::choose({*argv, *argv + *argc});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  stepscope::importers::parse({data, size});
  return 0;
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
