#include "importers/database_copy.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <ranges>
#include <string>
#include <vector>

#include "base/scratch_file.h"
#include "base/utf8.h"
#include "importers/foreign_file.h"

namespace stepscope::importers {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t unbounded = std::numeric_limits<std::uintmax_t>::max();

std::uintmax_t most_inflated_bytes(const fs::path& input) {
  std::error_code is_pipe;
  const std::uintmax_t size = fs::file_size(input, is_pipe);
  return is_pipe ? unbounded
                 : std::max(database_bytes_always_unpacked, size * max_database_inflation);
}

// The run that is being profiled may need that disk too.
std::uintmax_t half_of_free_bytes(const fs::path& place) {
  std::error_code unknown;
  const fs::space_info space = fs::space(place, unknown);
  return unknown || space.capacity == 0 ? unbounded : space.available / 2;
}

void unpack(InputStream& input, const fs::path& copy) {
  const std::uintmax_t most_bytes = most_inflated_bytes(input.path());
  const std::uintmax_t room_bytes = half_of_free_bytes(copy);
  std::ofstream file{copy, std::ios::binary};
  std::vector<char> block(std::size_t{1} << 20);
  std::uintmax_t total_bytes = 0;
  while (const std::size_t size = input.read(block)) {
    total_bytes += size;
    if (total_bytes > most_bytes) {
      throw Error{input.path(), "the database inflates past the limit of " +
                                    std::to_string(max_database_inflation) +
                                    " times its size; if you trust it, unpack it first"};
    }
    if (total_bytes > room_bytes ||
        !file.write(block.data(), static_cast<std::streamsize>(size)).flush()) {
      throw Error{input.path(), "no room to unpack it in " + copy.parent_path().string() +
                                    "; set TMPDIR to a folder with more"};
    }
  }
}

std::string renamed(std::string text, const fs::path& from, const std::string& to) {
  const std::size_t at = text.find(from.native());
  return at == std::string::npos ? text : text.replace(at, from.native().size(), to);
}

}  // namespace

void import_database_copy(InputStream& input, DatabaseImporter import, trace::Sink& sink,
                          const Progress& progress) {
  const ScratchFile copy;
  unpack(input, copy.path());

  auto& sources = sink.catalog().sources;
  const auto known = static_cast<std::ptrdiff_t>(sources.size());
  const auto name_sources = [&] {
    for (trace::Source& source : sources | std::views::drop(known))
      source.name = renamed(source.name, copy.path(), to_utf8(input.path().native()));
  };
  const std::string because = input.is_cut_off() ? " (its gzip data is cut off or damaged)" : "";
  try {
    // Unpacking has told of all the progress there is, but the user may still cancel.
    import(copy.path(), sink, [&](double /*done*/) {
      if (progress) progress(1);
    });
  } catch (const ForeignFile& foreign) {
    throw ForeignFile{input.path(), foreign.what_it_is() + because};
  } catch (const Error& error) {
    name_sources();
    throw Error{renamed(error.what(), copy.path(), input.path()) + because};
  }
  name_sources();
  if (input.is_cut_off() && std::ssize(sources) > known) {
    sources.begin()[known].note(trace::HealthCause::file_cut_off, 1,
                                "the file's gzip data is cut off or damaged");
  }
}  // namespace stepscope::importers

}  // namespace stepscope::importers
