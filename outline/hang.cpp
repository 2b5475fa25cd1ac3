#include "outline/hang.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/hang/words.h"
#include "analyzer/ranks/rank_names.h"
#include "base/text.h"
#include "outline/printable.h"
#include "outline/tables/cells.h"

namespace stepscope::outline {
namespace {

using analyzer::Hang;

constexpr std::size_t longest_ranks = 24;
constexpr std::size_t longest_doing = 32;
constexpr std::size_t longest_place = 48;

std::string doing_of(const Hang::Stack& stack) {
  if (!stack.collective.empty()) return "in " + stack.collective;
  if (stack.doing == Hang::Doing::unknown) return "in no collective";
  std::string words{trace::name_of(stack.doing)};
  std::ranges::replace(words, '-', ' ');
  return stack.doing == Hang::Doing::holding_gil ? "holding the GIL" : words;
}

std::string place_of(const Hang::Stack& stack) {
  if (stack.location.empty()) return {};
  const std::string line =
      fmt::format("{} {}", analyzer::short_location(stack.location), stack.function);
  if (stack.is_of_last_call) return "after " + line;
  return stack.is_of_loader_worker ? line + ", in a loader worker" : line;
}

Table places_table(const Hang& hang) {
  const bool has_lines =
      !std::ranges::all_of(hang.stacks, &std::string::empty, &Hang::Stack::location);
  Table table{{"Where the ranks stand", "Ranks", "Suspect"}};
  for (const Hang::Stack& stack : hang.stacks) {
    std::string place = shortened(doing_of(stack), longest_doing);
    if (has_lines && !stack.location.empty()) place += ": " + place_of(stack);
    const std::string ranks = stack.ranks.text();
    table.rows.push_back({{.text = std::move(place), .full_text = stack.location},
                          {.text = shortened(ranks, longest_ranks), .full_text = ranks},
                          {stack.is_suspect ? "yes" : "no"}});
  }
  return table;
}

Table frames_table(const Hang& hang) {
  if (hang.stacks.empty() || !hang.stacks.front().is_suspect) return {};
  const Hang::Stack& stack = hang.stacks.front();
  std::string_view whose = stack.is_of_loader_worker ? "the loader worker of " : "";
  if (stack.is_of_last_call) whose = "the last collective of ";
  Table table{{fmt::format("Stack of {}{}", whose, analyzer::name_ranks(stack.ranks)), "At"}};
  for (const std::string& frame : stack.frames) {
    const std::string_view place = before(frame, "): ");
    const std::size_t line = std::min(place.rfind('('), place.size());
    const std::string location =
        fmt::format("{}:{}", place.substr(0, line), after(place.substr(line), "(").value_or(""));
    table.rows.push_back({{std::string{after(frame, "): ").value_or("")}},
                          {.text = shortened(analyzer::short_location(location), longest_place),
                           .full_text = location}});
  }
  return table;
}

}  // namespace

std::vector<std::string> hang_lines(const Hang& hang) {
  const analyzer::HangWords words = analyzer::words_for(hang);
  std::vector<std::string> lines{words.location.empty() ? words.title
                                                        : words.title + "   " + words.location};
  for (const std::string& sentence : words.sentences) lines.push_back("  " + sentence);
  lines.push_back("  " + words.fix);
  for (std::string& line : lines) line = printable(line);
  return lines;
}

std::vector<Table> hang_tables(const analyzer::Report& report, std::size_t max_rows) {
  if (!report.hang) return {};
  std::vector<Table> tables{first_rows(places_table(*report.hang), max_rows),
                            first_rows(frames_table(*report.hang), max_rows)};
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

bool shows_only_flight_records(const analyzer::Report& report) {
  const auto has_figures = [](const analyzer::RankReport& rank) {
    return !rank.steps.empty() || !rank.ops.empty() || !rank.kernels.empty() ||
           !rank.memory.empty() || !rank.compiles.empty();
  };
  return std::ranges::none_of(report.ranks, has_figures) &&
         std::ranges::count(report.rules, analyzer::only_a_flight_record,
                            &analyzer::RuleStatus::how_to_check) > 0;
}

}  // namespace stepscope::outline
