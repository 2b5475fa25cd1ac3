#include "dialects/collectives.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/parse_number.h"
#include "dialects/arguments.h"
#include "dialects/gpu/kernel_names.h"

namespace stepscope::inline dialects {
namespace {

enum class Label : std::uint8_t {
  name,
  group,
  description,
  members,
  group_size,
  sequence,
  numbered,
  elements,
  dtype,
  rank,
  to,
  from,
};

constexpr auto label_keys = std::to_array<std::string_view>(
    {"Collective name", "Process Group Name", "Process Group Description", "Process Group Ranks",
     "Group size", "Seq", "numbered", "In msg nelems", "dtype", "Rank", "Dst Rank", "Src Rank"});

// Those of a kernel, or else of its operator. Each call has its own, since they hold its number,
// so only what is asked for is copied.
class Labels {
 public:
  Labels(const trace::Catalog& catalog, const CollectiveRows& rows) {
    for (const trace::ArgumentsId id : {rows.of_kernel, rows.of_operator})
      read(catalog[catalog[id].extra]);
  }

  // A string's own text, and the JSON of any other value. Empty if there is none.
  const std::string& text(Label label) const { return texts_.at(static_cast<std::size_t>(label)); }
  std::optional<std::int64_t> integer(Label label) const {
    if (const auto plain = parse_number<std::int64_t>(text(label))) return plain;
    // A tool that rewrote the trace may have made it 7.0.
    const auto real = parse_number<double>(text(label));
    if (!real || !(std::abs(*real) < 9e18)) return std::nullopt;
    return std::llround(*real);
  }

 private:
  void read(std::string_view json) {
    thread_local simdjson::dom::parser parser;
    simdjson::dom::object members;
    if (json.empty() || parser.parse(json.data(), json.size()).get(members)) return;
    for (const auto& [key, value] : members) {
      const auto at =
          static_cast<std::size_t>(std::ranges::find(label_keys, key) - label_keys.begin());
      if (at == texts_.size() || !texts_.at(at).empty()) continue;
      if (value.is_string()) {
        texts_.at(at) = value.get_string().value_unsafe();
      } else {
        texts_.at(at) = value.is_int64() ? std::to_string(value.get_int64().value_unsafe())
                                         : simdjson::minify(value);
      }
    }
  }

  std::array<std::string, label_keys.size()> texts_;
};

bool mentions(std::string_view name, std::string_view word) {
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  };
  return !std::ranges::search(name, word, {}, lower).empty();
}

// By the first type that the text names, in our spelling or the framework's. 0 if unknown.
int bytes_per_element(std::string_view types) {
  constexpr auto sizes = std::to_array<std::pair<std::string_view, int>>({{"float8", 1},
                                                                          {"64", 8},
                                                                          {"32", 4},
                                                                          {"16", 2},
                                                                          {"8", 1},
                                                                          {"double", 8},
                                                                          {"long", 8},
                                                                          {"float", 4},
                                                                          {"int", 4},
                                                                          {"half", 2},
                                                                          {"byte", 1},
                                                                          {"char", 1},
                                                                          {"bool", 1}});
  for (const auto& [word, size] : sizes) {
    if (mentions(types.substr(0, types.find(',')), word)) return size;
  }
  return 0;
}

// 0 if the shapes were not recorded.
double elements_of_first_input(const trace::Catalog& catalog, trace::ArgumentsId arguments) {
  const auto shapes = input_shapes(catalog, arguments);
  if (shapes.empty() || shapes.front().empty()) return 0;
  return std::accumulate(shapes.front().begin(), shapes.front().end(), 1.0,
                         std::multiplies<double>{});
}

std::optional<std::int64_t> bytes_of(const trace::Catalog& catalog, const CollectiveRows& rows,
                                     const Labels& labels) {
  const trace::Arguments& given = catalog[rows.of_range];
  if (given.bytes != trace::absent) return given.bytes;
  const auto elements = labels.integer(Label::elements);
  const double bytes =
      elements ? static_cast<double>(*elements) * bytes_per_element(labels.text(Label::dtype))
               : elements_of_first_input(catalog, rows.of_range) *
                     bytes_per_element(catalog[given.dtypes]);
  constexpr double most_bytes = 1e15;
  if (bytes > 0 && bytes < most_bytes) return static_cast<std::int64_t>(bytes);
  return std::nullopt;
}

std::string between(std::int64_t sender, std::int64_t receiver) {
  return std::to_string(sender) + "->" + std::to_string(receiver);
}

// "0->1", from a name that ends in "0->1" or "1<-0", or from the labels. Empty if neither tells.
std::string route_of(std::string_view name, const Labels& labels, std::int64_t rank) {
  const std::string_view ends = name.substr(name.rfind(' ') + 1);
  if (ends.find("->") != std::string_view::npos) return std::string{ends};
  if (const std::size_t arrow = ends.find("<-"); arrow != std::string_view::npos)
    return std::string{ends.substr(arrow + 2)}.append("->").append(ends.substr(0, arrow));
  rank = labels.integer(Label::rank).value_or(rank);  // Peers are numbered within their group.
  if (const auto peer = labels.integer(Label::to)) return between(rank, *peer);
  if (const auto peer = labels.integer(Label::from)) return between(*peer, rank);
  return {};
}

}  // namespace

CollectiveTraits classify_collective(std::string_view name) {
  std::string joined{name};
  std::erase_if(joined, [](char letter) { return letter == '_' || letter == '-'; });
  const auto has = [&](std::string_view word) { return mentions(joined, word); };
  // These libraries name the two halves of an exchange among many ranks after sending and
  // receiving.
  if (exchanges_tokens(name) || uses_user_buffers(name)) return {};
  return {.is_pair = has("send") != has("recv"),  // NCCL runs an all-to-all as a SendRecv kernel.
          .has_root = has("broadcast") || (!has("all") && has("reduce") != has("scatter")),
          .has_one_size = has("reduce") || has("broadcast"),
          .moves_shards = has("allgather") || has("reducescatter")};
}

CollectiveLabels read_collective(const trace::Catalog& catalog, const CollectiveRows& rows,
                                 std::int64_t rank) {
  const Labels labels{catalog, rows};
  const std::string_view own_name = catalog.name(rows.site);
  std::string_view name = labels.text(Label::name);
  if (name.empty()) name = own_name.substr(0, own_name.find('(', 1));
  return {.name = std::string{name},
          .group = labels.text(Label::group),
          .description = labels.text(Label::description),
          .members = labels.text(Label::members),
          .group_size = labels.integer(Label::group_size),
          .route = route_of(own_name, labels, rank),
          .bytes = bytes_of(catalog, rows, labels),
          .sequence = labels.integer(Label::sequence),
          .is_numbered = labels.text(Label::numbered) == "true"};
}

}  // namespace stepscope::inline dialects
