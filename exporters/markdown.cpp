#include <fmt/format.h>
#include <fmt/ranges.h>

#include "exporters/exporters.h"
#include "outline/hang.h"
#include "outline/outline.h"
#include "outline/printable.h"

namespace stepscope::exporters {
namespace {

constexpr std::size_t rows_per_table = 10;
constexpr std::size_t longest_name = 100;

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char character : outline::printable(text)) {
    switch (character) {
      case '<': safe += "&lt;"; break;
      case '>': safe += "&gt;"; break;
      case '&': safe += "&amp;"; break;
      default:
        if (std::string_view{"\\`*_[]|~#!$@"}.find(character) != std::string_view::npos)
          safe += '\\';
        safe += character;
    }
  }
  return safe;
}

std::string table_markdown(const outline::Table& table) {
  std::string text = "\n|";
  for (const std::string& header : table.headers) text += fmt::format(" {} |", escaped(header));
  text += "\n|:--|";
  for (std::size_t column = 1; column < table.headers.size(); ++column) text += "--:|";
  for (const std::vector<outline::Cell>& row : table.rows) {
    text += "\n|";
    for (const outline::Cell& cell : row)
      text += fmt::format(" {} |", escaped(outline::shortened(cell.text, longest_name)));
  }
  if (table.rows_left_out > 0) text += fmt::format("\n| and {} more |", table.rows_left_out);
  return text + '\n';
}

std::string step_markdown(const analyzer::Report& report) {
  std::string text;
  if (const analyzer::RankReport* rank = outline::featured_rank(report)) {
    for (const outline::PartShare& part : outline::step_shares(*rank))
      text += (text.empty() ? "\n" : " · ") + part.text;
    if (const std::string run = outline::run_line(*rank); !run.empty()) text += "\n\n" + run;
  }
  if (!text.empty()) text += '\n';
  for (const std::string& note : outline::step_notes(report))
    text += fmt::format("\n{}\n", escaped(note));
  return text;
}

std::string verdict_markdown(const analyzer::Report& report) {
  std::string text = step_markdown(report);
  const outline::PlanChart chart = outline::plan_chart(report);
  text += fmt::format(
      "\n{}\n", chart.sentence.empty() ? outline::findings_heading(report) + '.' : chart.sentence);
  if (!chart.rows.empty()) text += '\n';
  for (const auto& row : chart.rows) text += fmt::format("- {}: {}\n", row.label, row.time);
  int number = 0;
  for (const auto& [finding, title, summary, basis, is_minor] : outline::advice(report)) {
    text += fmt::format("\n{}. **{}** {}\n\n   {}\n\n   {}\n\n   {}\n", ++number, escaped(title),
                        escaped(finding->location), escaped(summary), escaped(finding->fix),
                        escaped(basis));
  }
  text += fmt::format("\n{}\n", escaped(outline::checks_line(report)));
  for (const std::string& note : outline::rule_notes(report))
    text += fmt::format("\n{}\n", escaped(note));
  return text;
}

}  // namespace

std::string to_markdown(const analyzer::Report& report, std::string_view title) {
  std::string text =
      fmt::format("## {}\n\n{}\n", escaped(title),
                  escaped(fmt::format("{}", fmt::join(outline::headline(report), " · "))));
  for (const std::string& warning : outline::warnings(report))
    text += fmt::format("\n> {}\n", escaped(warning));
  text += verdict_markdown(report);
  for (const outline::Table& table : outline::hang_tables(report, rows_per_table))
    text += table_markdown(table);
  if (outline::shows_only_flight_records(report)) return text;
  for (const outline::Table& table : outline::job_tables(report, rows_per_table))
    text += table_markdown(table);

  const analyzer::RankReport* rank = outline::featured_rank(report);
  if (rank == nullptr) return text;
  if (report.ranks.size() > 1) text += fmt::format("\n### Rank {}\n", rank->rank);
  if (const std::string sources = outline::step_sources_line(*rank); !sources.empty()) {
    text += fmt::format("\n{}\n", escaped(sources));
  }
  for (const outline::Table& table : outline::rank_tables(*rank, rows_per_table))
    text += table_markdown(table);
  return text;
}

std::string to_markdown(const outline::Page& page) {
  std::string text = fmt::format("## {}\n\n**{}**\n", escaped(page.title), escaped(page.verdict));
  for (const std::string& warning : page.warnings)
    text += fmt::format("\n> {}\n", escaped(warning));
  for (const auto& [title, location, more] : page.items) {
    text += fmt::format("\n- **{}** {}\n", escaped(title), escaped(location));
    if (!more.empty()) text += fmt::format("\n  {}\n", escaped(more));
  }
  for (const std::string& note : page.notes) text += fmt::format("\n{}\n", escaped(note));
  if (page.tables.empty()) return text;
  text += "\n<details><summary>What changed</summary>\n";
  for (const outline::Table& table : page.tables) text += table_markdown(table);
  return text + "\n</details>\n";
}

}  // namespace stepscope::exporters
