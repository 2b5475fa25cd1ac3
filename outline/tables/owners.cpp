#include "outline/tables/owners.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "outline/tables/cells.h"

namespace stepscope::outline {
namespace {

using analyzer::WorkTime;

// Each row begins with its time in a step on the GPU, if there is one, and on the host.
class OwnerTable {
 public:
  OwnerTable(const analyzer::RankReport& rank, const std::string& subject)
      : table{{per_step(subject, rank)}},
        has_gpu_{rank.owners.has_gpu},
        steps_{std::max<std::int64_t>(rank.steady_steps, 1)} {
    for (const WorkTime& phase : rank.owners.phases) whole_ += phase;
    if (has_gpu_) table.headers.insert(table.headers.end(), {"GPU", "Share"});
    table.headers.insert(table.headers.end(), {"Host", "Share"});
  }

  std::vector<Cell>& add(Cell name, const WorkTime& own) {
    std::vector<Cell>& row = table.rows.emplace_back();
    row.push_back(std::move(name));
    if (has_gpu_)
      row.insert(row.end(), {time(own.gpu_ns / steps_), share(own.gpu_ns, whole_.gpu_ns)});
    row.insert(row.end(), {time(own.host_ns / steps_), share(own.host_ns, whole_.host_ns)});
    return row;
  }

  std::int64_t main_ns(const WorkTime& work) const {
    return (has_gpu_ ? work.gpu_ns : work.host_ns) / steps_;
  }

  const WorkTime& whole() const { return whole_; }

  Table table;

 private:
  bool has_gpu_;
  std::int64_t steps_;
  WorkTime whole_;
};

// Paths differ at their ends, so a long one loses its start.
Cell path_cell(const std::string& path, char separator) {
  constexpr std::size_t longest = 44;
  const std::size_t cut =
      path.size() > longest ? path.find(separator, path.size() - longest) : std::string::npos;
  if (cut == std::string::npos) return {path};
  return {.text = "..." + path.substr(cut + 1), .full_text = path};
}

// "layers.*.attention" for "layers.3.attention", and "Conv2d_*" for "Conv2d_3".
std::string without_numbers(std::string_view path) {
  std::string pattern;
  for (const char letter : path) {
    const char last = pattern.empty() ? '.' : pattern.back();
    if (letter < '0' || letter > '9' || (last != '.' && last != '_' && last != '*')) {
      pattern += letter;
    } else if (last != '*') {
      pattern += '*';
    }
  }
  return pattern;
}

// The like layers of a deep model would fill the table, so they share a row unless one stands out.
std::vector<analyzer::ModuleTime> merge_like_layers(std::span<const analyzer::ModuleTime> modules,
                                                    const OwnerTable& table) {
  constexpr std::size_t least_layers = 4;
  std::map<std::pair<std::string, std::string>, std::vector<analyzer::ModuleTime>> by_pattern;
  for (const auto& module : modules)
    by_pattern[{without_numbers(module.path), module.type}].push_back(module);
  std::vector<analyzer::ModuleTime> rows;
  for (const auto& [key, layers] : by_pattern) {
    const auto& [pattern, type] = key;
    analyzer::ModuleTime all{.path = pattern};
    for (const analyzer::ModuleTime& layer : layers) {
      all.own += layer.own;
      all.total += layer.total;
    }
    const bool stands_out =
        table.main_ns(layers.front().own) > 2 * table.main_ns(all.own) / std::ssize(layers);
    if (layers.size() < least_layers || stands_out || pattern == "*") {
      rows.insert(rows.end(), layers.begin(), layers.end());
    } else {
      all.type = std::to_string(layers.size()) + (type.empty() ? "" : ' ' + type);
      rows.push_back(std::move(all));
    }
  }
  return rows;
}

}  // namespace

Table phases_table(const analyzer::RankReport& rank) {
  OwnerTable phases{rank, "Phase"};
  for (std::size_t at = 0; at < rank.owners.phases.size(); ++at) {
    if (rank.owners.phases.at(at) == WorkTime{}) continue;
    const auto phase = static_cast<analyzer::Phase>(at);
    const bool holds_forward =
        phase == analyzer::Phase::other &&
        rank.owners.is_unmarked.at(static_cast<std::size_t>(analyzer::Phase::forward));
    phases.add({holds_forward ? "forward and other" : std::string{trace::name_of(phase)}},
               rank.owners.phases.at(at));
  }
  // A forward pass and the time around it say nothing.
  if (phases.table.rows.size() < 3) phases.table.rows.clear();
  return phases.table;
}

Table modules_table(const analyzer::RankReport& rank) {
  OwnerTable modules{rank, "Module"};
  modules.table.headers.emplace_back("With inner");
  for (const analyzer::ModuleTime& module : merge_like_layers(rank.owners.modules, modules)) {
    const std::string type = module.type.empty() ? "" : " (" + module.type + ')';
    modules.add(path_cell(module.path + type, '.'), module.own)
        .push_back(time(modules.main_ns(module.total)));
  }
  sort_by_first_figure(modules.table);
  return modules.table;
}

Table lines_table(const analyzer::RankReport& rank, std::size_t max_rows) {
  OwnerTable lines{rank, "Line, with its backward"};
  WorkTime rest = lines.whole();
  for (const analyzer::LineTime& line : rank.owners.lines | std::views::take(max_rows)) {
    lines.add(path_cell(line.location, '/'), line.own);
    rest.host_ns -= line.own.host_ns;
    rest.gpu_ns -= line.own.gpu_ns;
  }
  if (!lines.table.rows.empty() && rest != WorkTime{}) lines.add({"all the rest"}, rest);
  return lines.table;
}

}  // namespace stepscope::outline
