#include "dialects/collectives.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>

#include "dialects/arguments.h"
#include "dialects/gpu/kernel_names.h"

namespace stepscope::inline dialects {
namespace {

class Labels {
 public:
  Labels(const trace::Catalog& catalog, const CollectiveRows& rows)
      : kernel_{catalog, rows.of_kernel}, operator_{catalog, rows.of_operator} {}

  std::string_view text(std::string_view key) const {
    return kernel_.text(key).empty() ? operator_.text(key) : kernel_.text(key);
  }
  std::optional<std::int64_t> integer(std::string_view key) const {
    const std::optional<std::int64_t> number = kernel_.integer(key);
    return number ? number : operator_.integer(key);
  }

 private:
  ExtraArguments kernel_;
  ExtraArguments operator_;
};

bool mentions(std::string_view name, std::string_view word) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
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
  const auto elements = labels.integer("In msg nelems");
  const double bytes =
      elements ? static_cast<double>(*elements) * bytes_per_element(labels.text("dtype"))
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
  rank = labels.integer("Rank").value_or(rank);  // Peers are numbered within their group.
  if (const auto peer = labels.integer("Dst Rank")) return between(rank, *peer);
  if (const auto peer = labels.integer("Src Rank")) return between(*peer, rank);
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
  std::string_view name = labels.text("Collective name");
  if (name.empty()) name = own_name.substr(0, own_name.find('(', 1));
  return {.name = std::string{name},
          .group = std::string{labels.text("Process Group Name")},
          .description = std::string{labels.text("Process Group Description")},
          .members = std::string{labels.text("Process Group Ranks")},
          .group_size = labels.integer("Group size"),
          .route = route_of(own_name, labels, rank),
          .bytes = bytes_of(catalog, rows, labels),
          .sequence = labels.integer("Seq"),
          .is_numbered = labels.text("numbered") == "true"};
}

}  // namespace stepscope::inline dialects
