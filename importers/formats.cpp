#include "importers/formats.h"

#include <algorithm>
#include <array>
#include <memory>

#include "importers/chrome/importer.h"
#include "importers/compile_log/importer.h"
#include "importers/database_copy.h"
#include "importers/flight/importer.h"
#include "importers/foreign_file.h"
#include "importers/foreign_kinds.h"
#include "importers/input_stream.h"
#include "importers/json/scan.h"
#include "importers/memory_timeline/importer.h"
#include "importers/nsight/importer.h"
#include "importers/snapshot/importer.h"
#include "trace/model/kinship.h"
#include "trace/store/reader.h"

namespace stepscope::importers {
namespace {

namespace fs = std::filesystem;

struct Format {
  bool (*claims)(std::string_view head);
  // One of these two.
  void (*read_stream)(InputStream&, trace::Sink&) = nullptr;
  DatabaseImporter read_database = nullptr;
  Part part = Part::trace;
};

bool is_our_database(std::string_view head) {
  return is_database(head) && trace::has_trace_header(head);
}

// A pipe gets only one try, so this must not claim a log that begins with "[rank0]:" or Docker's.
bool starts_as_json(std::string_view head) {
  head = json::without_leading_space(head);
  if (!head.starts_with('['))
    return head.empty() || (head.starts_with('{') && !head.starts_with(docker_line_start));
  head = json::without_leading_space(head.substr(1));
  return head.empty() || head.starts_with('{') || head.starts_with(']');
}

// A file goes to the first that claims it, and on to the next if that one finds it foreign.
constexpr auto formats = std::to_array<Format>({
    // Databases.
    {.claims = is_our_database, .read_database = trace::read_trace},
    {.claims = is_database, .read_database = import_nsight_export},
    // Pickles, and JSON of one fixed shape.
    {.claims = is_flight_record, .read_stream = import_flight_record},
    {.claims = is_pickle, .read_stream = import_memory_snapshot, .part = Part::companion},
    {.claims = is_memory_timeline, .read_stream = import_memory_timeline, .part = Part::companion},
    // Any JSON.
    {.claims = starts_as_json, .read_stream = import_chrome_trace},
    // Any text.
    {.claims = is_text, .read_stream = import_compile_log, .part = Part::companion},
});

// Why no importer should see the file, if so.
std::optional<std::string> plainly_foreign(const InputStream& input) {
  if (!input.head().empty()) return foreign_signature(input.head());
  return input.is_cut_off() ? "its gzip data is damaged" : "the file is empty";
}

std::string unclaimed(std::string_view head) {
  if (is_database(head)) return "this is some other SQLite database";
  return is_text(head) ? "this text is not a trace" : "this is binary data, not a trace";
}

void read(const Format& format, InputStream& input, trace::Sink& sink, const Progress& progress) {
  if (format.read_stream) {
    format.read_stream(input, sink);
  } else if (input.is_plain_file()) {
    format.read_database(input.path(), sink, progress);
  } else {
    import_database_copy(input, format.read_database, sink, progress);
  }
}

// A full disk leaves a file empty, and a machine that fails may leave it full of zeros.
bool holds_nothing(std::string_view head) {
  return head.find_first_not_of(std::string_view{" \t\r\n\0", 5}) == std::string_view::npos;
}

// An empty log only means that nothing was said.
bool is_named_like_a_trace(const fs::path& path) {
  const fs::path extension = path.extension() == ".gz" ? path.stem().extension() : path.extension();
  constexpr std::array known{".json", ".sqlite", ".sqlite3", ".db", ".pickle", ".pkl"};
  return std::ranges::count(known, extension.native()) > 0;
}

}  // namespace

bool is_database(std::string_view head) { return head.starts_with("SQLite format 3"); }

Part import_file(const fs::path& path, trace::Sink& sink, const Progress& progress) {
  return import_stream(std::make_unique<InputStream>(path, progress), sink, progress);
}

Part import_stream(std::unique_ptr<InputStream> input, trace::Sink& sink,
                   const Progress& progress) {
  const fs::path path = input->path();
  if (const auto kind = plainly_foreign(*input)) throw ForeignFile{path, *kind};

  const std::string head{input->head()};
  std::optional<std::string> first_refusal;
  for (const Format& format : formats) {
    if (!format.claims(head)) continue;
    if (first_refusal) {
      if (std::error_code unknown; !fs::is_regular_file(path, unknown)) break;
      input = std::make_unique<InputStream>(path, progress);
    }
    try {
      read(format, *input, sink, progress);
      return format.part;
    } catch (const ForeignFile& refusal) {
      if (!first_refusal) first_refusal = refusal.what_it_is();
    }
  }
  throw ForeignFile{path,
                    foreign_likeness(path, head).value_or(first_refusal.value_or(unclaimed(head)))};
}

Glance glance_at(const fs::path& path) try {
  InputStream input{path};
  if (holds_nothing(input.head()) && (input.is_cut_off() || is_named_like_a_trace(path))) {
    return {.foreign = plainly_foreign(input).value_or("this file is empty"), .is_lost = true};
  }
  if (auto kind = plainly_foreign(input)) return {.foreign = std::move(kind)};

  const std::string head{input.head()};
  const auto* const format =
      std::ranges::find_if(formats, [&](const Format& each) { return each.claims(head); });
  if (format == formats.end() || format->claims == is_text) {
    if (auto kind = foreign_likeness(path, head)) return {.foreign = std::move(kind)};
    if (format == formats.end()) return {.foreign = unclaimed(head)};
  }
  if (is_our_database(head) && input.is_plain_file()) {
    Glance glance{.is_ours = true, .sources = trace::sources_in_trace(path)};
    for (const trace::Source& source : glance.sources) {
      if (has_rank(source)) glance.ranks.insert(source.rank);
    }
    return glance;
  }
  if (format->claims == is_flight_record) {
    if (const auto rank = rank_of_flight_record(path)) return {.ranks = {*rank}};
  }
  if (format->read_stream != import_chrome_trace) return {.part = format->part};
  const ChromeBeginning beginning = read_chrome_beginning(input);
  if (beginning.rank) return {.ranks = {*beginning.rank}};
  if (beginning.is_cut_off)
    return {.foreign = "this JSON is cut off before any event", .is_lost = true};
  // A log may begin with a line of JSON.
  return {.part = beginning.is_trace ? Part::trace : Part::companion};
} catch (const Error&) {
  return {};
}

}  // namespace stepscope::importers
