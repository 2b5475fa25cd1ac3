#include "importers/foreign_kinds.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>

namespace stepscope::importers {
namespace {

using namespace std::string_view_literals;
constexpr std::size_t npos = std::string_view::npos;

constexpr auto nsight_report =
    "an Nsight Systems report; convert it with `nsys export --type sqlite FILE`"sv;
constexpr auto compute_report = "an Nsight Compute report, which has no timeline"sv;
constexpr auto perfetto_trace = "a Perfetto protobuf trace; convert it with `traceconv json`"sv;
constexpr auto xplane_profile = "an XPlane profile of TensorFlow or JAX"sv;
constexpr auto checkpoint = "a PyTorch checkpoint, not a memory snapshot"sv;

struct Signature {
  std::string_view bytes;
  std::string_view kind;
  std::size_t offset = 0;
};

constexpr auto signatures = std::to_array<Signature>({
    {"NVIDIA Tegra Profiler Report", nsight_report},
    {"NVR\0"sv, compute_report},
    {"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", checkpoint, 2},
    {"PK\3\4", "a zip archive; unpack it first"},
    {"PK\5\6", "an empty zip archive"},
    {"ustar\0"sv, "a tar archive; unpack it first", 257},
    {"ustar  \0"sv, "a tar archive; unpack it first", 257},
    {"7z\xbc\xaf", "a 7z archive; unpack it first"},
    {"Rar!\x1a", "a RAR archive; unpack it first"},
    {"\3757zXZ", "compressed with xz; unpack it with `xz -dk`"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it with `zstd -d`"},
    {"1AY&SY", "compressed with bzip2; unpack it with `bzip2 -dk`", 4},
    {"\x04\x22\x4d\x18", "compressed with lz4; unpack it with `lz4 -d`"},
    {"\x1f\x8b\x08", "gzipped twice; unpack it once with `gzip -dk`"},
    {"\x89PNG", "a PNG image"},
    {"\xff\xd8\xff", "a JPEG image"},
    {"GIF87a", "a GIF image"},
    {"GIF89a", "a GIF image"},
    {"WEBPVP8", "a WebP image", 8},
    {"%PDF-", "a PDF document"},
    {"\177ELF", "an ELF program, library or core dump"},
    {"\x93NUMPY", "a NumPy array"},
    {"\x89HDF", "an HDF5 file"},
    {"PAR1\x15", "a Parquet table"},
    {"GGUF\3\0"sv, "a GGUF model"},
    {"PERFILE2", "a recording of Linux perf"},
    {"version https://git-lfs", "a Git LFS pointer; fetch the file with `git lfs pull`"},
});

struct Suffix {
  std::string_view text;
  std::string_view kind;
};

constexpr auto suffixes = std::to_array<Suffix>({
    {".nsys-rep", nsight_report},
    {".qdrep", nsight_report},
    {".qdstrm", "an unfinished Nsight Systems capture; convert it with QdstrmImporter"},
    {".ncu-rep", compute_report},
    {".pftrace", perfetto_trace},
    {".perfetto-trace", perfetto_trace},
    {".xplane.pb", xplane_profile},
    {".onnx", "an ONNX model"},
    {".py", "Python source"},
});

bool has(std::string_view text, std::string_view part) { return text.find(part) != npos; }

bool has_at(std::string_view head, std::size_t offset, std::string_view bytes) {
  return offset <= head.size() && head.substr(offset).starts_with(bytes);
}

// The first characters in lower case and with no spaces, so that layout does not matter.
std::string opening_of(std::string_view head) {
  constexpr std::size_t length = 32;
  std::string opening;
  for (const unsigned char byte : head) {
    if (opening.size() == length) break;
    if (std::isspace(byte) == 0) opening += static_cast<char>(std::tolower(byte));
  }
  return opening;
}

// These quote compile logs, and would else be read as one.
bool is_our_report(std::string_view head) {
  const std::string opening = opening_of(head);
  if (opening.starts_with('{')) {
    return opening.starts_with(R"({"schema":)") && has(opening, R"(,"health":{)");
  }
  return has(head, " · stepscope</title>") || has(head, " checks are clean.") ||
         has(head, "\nNo findings.\n") || has(head, "\nNot checked: ");
}

std::optional<std::string_view> certain_kind(std::string_view head) {
  constexpr std::size_t first_record_size = 64;
  if (head.starts_with("PK\3\4") && has(head, "data.pkl")) return checkpoint;
  for (const Signature& signature : signatures) {
    if (has_at(head, signature.offset, signature.bytes)) return signature.kind;
  }
  // The length of a JSON header, in 8 bytes, and then the header.
  if (has_at(head, 4, "\0\0\0\0{\""sv)) return "a safetensors file of weights";
  if (has_at(head, 4, "\0\0\0\0"sv) && has(head.substr(0, first_record_size), "brain.Event"))
    return "a TensorBoard event file; the profiler's traces end in .pt.trace.json";
  if (is_text(head) && is_our_report(head)) return "a stepscope report; give the trace instead";
  return std::nullopt;
}

// A protobuf message whose first two fields both are number 1, as a list of packets is.
bool starts_with_packets(std::string_view head) {
  if (!head.starts_with('\n')) return false;
  std::uint64_t length = 0;
  for (std::size_t at = 1; at < std::min<std::size_t>(head.size(), 5); ++at) {
    const auto byte = static_cast<unsigned char>(head[at]);
    length |= std::uint64_t{byte & 0x7fU} << (7 * (at - 1));
    if (byte < 0x80) return length > 0 && has_at(head, at + 1 + length, "\n");
  }
  return false;
}

// Every whole line has the same number of fields, and none has the brackets of a log's prefix.
bool is_table(std::string_view head, char separator) {
  const std::string_view header = head.substr(0, head.find('\n'));
  if (header.find_first_of("[]{:=") != npos) return false;
  std::size_t rows = 0;
  std::size_t width = 0;
  std::size_t separators = 0;
  bool is_quoted = false;
  for (const char character : head) {
    is_quoted ^= character == '"';
    if (is_quoted) continue;
    separators += character == separator;
    if (character != '\n') continue;
    if (rows++ == 0) width = separators;
    if (separators == 0 || separators != width) return false;
    separators = 0;
  }
  return rows > 1;
}

std::optional<std::string_view> likely_kind(const std::string& name, std::string_view head) {
  for (const Suffix& suffix : suffixes) {
    if (name.ends_with(suffix.text) || name.ends_with(std::string{suffix.text} + ".gz"))
      return suffix.kind;
  }
  if (!is_text(head)) {
    const bool names_a_plane = has(head, "/host:") || has(head, "/device:");
    if (head.starts_with('\n') && names_a_plane) return xplane_profile;
    if (starts_with_packets(head)) return perfetto_trace;
    return std::nullopt;
  }
  const std::string opening = opening_of(head);
  if (opening.starts_with("<!doctypehtml") || opening.starts_with("<html")) return "an HTML page";
  if (opening.starts_with("<?xml") || opening.starts_with("<svg")) return "XML or an SVG image";
  if (is_table(head, ',') || is_table(head, '\t')) return "a CSV table";
  return std::nullopt;
}

}  // namespace

std::optional<std::string> foreign_signature(std::string_view head) {
  const std::optional<std::string_view> kind = certain_kind(head);
  if (!kind) return std::nullopt;
  return "this is " + std::string{*kind};
}

std::optional<std::string> foreign_likeness(const std::filesystem::path& path,
                                            std::string_view head) {
  const std::optional<std::string_view> kind = likely_kind(path.filename(), head);
  if (!kind) return std::nullopt;
  return "this looks like " + std::string{*kind};
}

bool is_text(std::string_view head) {
  // A tenth of random bytes are such.
  constexpr std::size_t fewest_bytes_per_control = 25;
  const auto is_control = [](char character) {
    return static_cast<unsigned char>(character) < ' ' &&
           "\a\b\t\n\v\f\r\x1b"sv.find(character) == npos;
  };
  const auto controls = static_cast<std::size_t>(std::ranges::count_if(head, is_control));
  return controls * fewest_bytes_per_control <= head.size();
}

}  // namespace stepscope::importers
