#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <utility>

#include "analyzer/ending/crash.h"
#include "analyzer/units.h"
#include "exporters/exporters.h"
#include "exporters/short_text.h"
#include "outline/hang.h"
#include "outline/outline.h"
#include "outline/printable.h"
#include "outline/running.h"

namespace stepscope::exporters {
namespace {

constexpr std::size_t rows_per_table = 8;
constexpr int findings_in_full = 3;
constexpr double longest_bar = 40;
constexpr std::size_t narrowest_name = 24;
constexpr std::size_t narrowest_figure = 7;
constexpr std::size_t column_gap = 2;

class Screen {
 public:
  explicit Screen(TerminalStyle style) : style_{style} {}

  void line(std::string_view text) { text_.append(outline::printable(text)).append("\n"); }
  void gap() { text_ += '\n'; }

  // Breaks lines between pieces. A piece that is too long for one is cut.
  void flowed(std::string_view start, std::span<const std::string> pieces,
              std::string_view separator) {
    const std::string indent(std::max<std::size_t>(outline::width_of(start), 3), ' ');
    std::string row{start};
    bool is_empty = true;
    for (const std::string& whole : pieces) {
      const std::string piece = outline::shortened(
          outline::printable(whole), style_.width - std::min(style_.width / 2, indent.size()));
      if (!is_empty &&
          outline::width_of(row) + separator.size() + outline::width_of(piece) > style_.width) {
        text_.append(std::exchange(row, indent)).append("\n");
        is_empty = true;
      }
      row.append(std::exchange(is_empty, false) ? "" : separator).append(piece);
    }
    text_.append(row).append("\n");
  }

  void wrapped(std::string_view start, std::string_view text) {
    std::vector<std::string> words;
    for (const auto letters : std::views::split(text, ' '))
      words.emplace_back(letters.begin(), letters.end());
    flowed(start, words, " ");
  }

  void heading(std::string_view text) {
    text_ += fmt::format("{}{}{}\n", style_.bold ? "\x1b[1m" : "", outline::printable(text),
                         style_.bold ? "\x1b[0m" : "");
  }

  // Breaks lines between the pieces, and cuts none.
  void headings(std::span<const std::string> pieces) {
    std::string row;
    for (const std::string& piece : pieces) {
      if (piece.empty()) continue;
      const std::string next = "   " + piece;
      if (row.empty()) {
        row = piece;
      } else if (outline::width_of(outline::printable(row + next)) > style_.width) {
        heading(std::exchange(row, next));
      } else {
        row += next;
      }
    }
    heading(row);
  }

  void table(const outline::Table& table) {
    std::vector<std::vector<std::string>> rows{table.headers};
    for (const std::vector<outline::Cell>& cells : table.rows) {
      rows.emplace_back();
      for (const outline::Cell& cell : cells) rows.back().push_back(outline::printable(cell.text));
    }
    const std::vector<std::size_t> widths = column_widths(rows);
    gap();
    heading(lay_out(rows.front(), widths));
    for (const auto& row : std::span{rows}.subspan(1)) line(lay_out(row, widths));
    if (table.rows_left_out > 0) line(fmt::format("and {} more", table.rows_left_out));
  }

  std::string finish() && { return std::move(text_); }

 private:
  std::vector<std::size_t> column_widths(const std::vector<std::vector<std::string>>& rows) const {
    std::vector<std::size_t> widths(rows.front().size(), narrowest_figure);
    for (const auto& row : rows) {
      for (std::size_t column = 0; column < row.size(); ++column) {
        widths[column] = std::max(widths[column], outline::width_of(row[column]));
      }
    }
    std::size_t figures = 0;
    for (const std::size_t width : std::span{widths}.subspan(1)) figures += width + column_gap;
    const std::size_t room = style_.width - std::min(style_.width, figures);
    widths.front() = std::min(widths.front(), std::max(room, narrowest_name));
    return widths;
  }

  static std::string lay_out(const std::vector<std::string>& row,
                             const std::vector<std::size_t>& widths) {
    std::string text =
        outline::pad_right(outline::shortened(row.front(), widths.front()), widths.front());
    for (std::size_t column = 1; column < row.size(); ++column) {
      text += outline::pad_left(row[column], widths[column] + column_gap);
    }
    return text;
  }

  TerminalStyle style_;
  std::string text_;
};

void write_shares(const analyzer::RankReport& rank, Screen& screen) {
  std::vector<std::string> shares;
  for (outline::PartShare& part : outline::step_shares(rank))
    shares.push_back(std::move(part.text));
  if (!shares.empty()) screen.flowed(rank.steps.empty() ? "Time   " : "Step   ", shares, "   ");
}

void write_step(const analyzer::Report& report, Screen& screen) {
  const analyzer::RankReport* rank = outline::featured_rank(report);
  if (rank == nullptr) return;
  if (!outline::step_shares(*rank).empty()) screen.gap();
  write_shares(*rank, screen);
  for (const std::string& note : outline::step_notes(report)) screen.wrapped("       ", note);
  if (const std::vector<std::string> run = outline::run_shares(*rank); !run.empty())
    screen.flowed("Run    ", run, "   ");
}

void write_plan(const analyzer::Report& report, Screen& screen) {
  const outline::PlanChart chart = outline::plan_chart(report);
  if (chart.sentence.empty()) return;
  screen.gap();
  screen.heading(chart.sentence);
  std::size_t widest = 0;
  for (const auto& row : chart.rows) widest = std::max(widest, row.label.size());
  for (const auto& [label, time, share] : chart.rows) {
    screen.line(fmt::format("   {}  {}  {}", outline::pad_right(label, widest),
                            outline::pad_left(time, narrowest_figure),
                            std::string(std::lround(share * longest_bar), '#')));
  }
}

void write_title(int number, const outline::Advice& advice, Screen& screen) {
  screen.headings(
      std::array{fmt::format("{:<2} {}", number, advice.title), advice.finding->location});
}

void write_findings(const analyzer::Report& report, Screen& screen) {
  const std::vector<outline::Advice> all = outline::advice(report);
  if (std::ranges::all_of(all, &outline::Advice::is_minor)) {
    screen.gap();
    screen.wrapped("", outline::findings_heading(report) + '.');
  }
  int number = 0;
  for (const outline::Advice& advice : all) {
    const auto& [finding, title, summary, basis, is_minor] = advice;
    ++number;
    const bool is_brief = number > findings_in_full || (is_minor && number > 1);
    if (!is_brief || number <= findings_in_full + 1) screen.gap();
    write_title(number, advice, screen);
    if (is_brief) {
      screen.wrapped("   ", fmt::format("{} [{}]", finding->fix, finding->rule));
      continue;
    }
    for (const std::string& text : {summary, finding->fix, basis}) screen.wrapped("   ", text);
  }
  if (!all.empty()) screen.gap();
  screen.wrapped("", outline::checks_line(report));
}

void write_rank(const analyzer::Report& report, const analyzer::RankReport& rank, Screen& screen) {
  const std::string sources = outline::step_sources_line(rank);
  if (report.ranks.size() > 1 || !sources.empty()) screen.gap();
  if (report.ranks.size() > 1) {
    screen.heading(fmt::format("Details of {}; --rank shows another",
                               outline::describe_featured_rank(report)));
  }
  if (!sources.empty()) screen.line(sources);
  for (const outline::Table& table : outline::rank_tables(rank, rows_per_table))
    screen.table(table);
}

void write_headline(const analyzer::Report& report, std::string_view title, Screen& screen) {
  std::vector<std::string> facts = outline::headline(report);
  facts.emplace(facts.begin(), title);
  screen.headings(facts);
}

void write_verdict(const analyzer::Report& report, std::string_view title, Screen& screen) {
  write_headline(report, title, screen);
  for (const std::string& warning : outline::warnings(report)) screen.wrapped("!  ", warning);
  write_step(report, screen);
  write_plan(report, screen);
  write_findings(report, screen);
  for (const outline::Table& table : outline::hang_tables(report, rows_per_table))
    screen.table(table);
}

bool ran_out_of_memory(const analyzer::RankReport& rank) {
  return std::ranges::any_of(rank.memory,
                             [](const auto& use) { return use.out_of_memory.has_value(); });
}

// Each returns how many findings it has told.
int write_first_fixes(const analyzer::Report& report, std::span<const outline::Advice> all,
                      Screen& screen) {
  for (const std::string& lack : report.job.lacks) screen.wrapped("!  ", lack);
  if (const analyzer::RankReport* rank = outline::featured_rank(report))
    write_shares(*rank, screen);
  int told = 0;
  for (const outline::Advice& advice : all | std::views::take(findings_in_full)) {
    if (advice.is_minor) break;
    write_title(++told, advice, screen);
    screen.wrapped("   ", advice.finding->fix);
  }
  if (std::ranges::all_of(all, &outline::Advice::is_minor))
    screen.wrapped("", outline::findings_heading(report) + ". " + outline::checks_line(report));
  return told;
}

int write_after_failure(const analyzer::Report& report, std::span<const outline::Advice> all,
                        Screen& screen) {
  const bool lacked_memory = !report.hang && std::ranges::any_of(report.ranks, ran_out_of_memory);
  // A script may well finish its training, and then exit with a status of its own choice.
  const bool has_only_status = report.crash && report.crash->cause == analyzer::Crash::Cause::exit;
  if (all.empty() || all.front().is_minor || !(report.hang || lacked_memory || has_only_status))
    return 0;
  write_title(1, all.front(), screen);
  if (lacked_memory) screen.wrapped("   ", all.front().finding->fix);
  return 1;
}

}  // namespace

std::string to_brief_text(const analyzer::Report& report, std::string_view title,
                          std::string_view command, TerminalStyle style) {
  Screen screen{style};
  write_headline(report, title, screen);
  const std::vector<outline::Advice> all = outline::advice(report);
  const int told = report.crash || report.hang ? write_after_failure(report, all, screen)
                                               : write_first_fixes(report, all, screen);
  std::vector<std::string> rest;
  if (const std::int64_t count = std::ssize(all) - told; count > 0)
    rest.push_back(analyzer::format_count(count, told > 0 ? "more finding" : "finding"));
  const std::int64_t warnings =
      std::ssize(outline::warnings(report)) - std::ssize(report.job.lacks);
  if (warnings > 0 && !report.crash && !report.hang)
    rest.push_back(analyzer::format_count(warnings, "warning"));
  screen.line(fmt::format("The whole report{}{}: {}", rest.empty() ? "" : ", with ",
                          fmt::join(rest, " and "), command));
  return std::move(screen).finish();
}

std::string to_verdict_text(const analyzer::Report& report, std::string_view title,
                            TerminalStyle style) {
  Screen screen{style};
  write_verdict(report, title, screen);
  return std::move(screen).finish();
}

std::string to_running_text(const analyzer::Report& report, std::string_view title,
                            TerminalStyle style) {
  if (report.crash) return to_verdict_text(report, title, style);
  Screen screen{style};
  write_headline(report, title, screen);
  if (!report.hang) {
    screen.gap();
    for (const auto& [label, facts] : outline::gauges(report, style.width / 3))
      screen.flowed(outline::pad_right(label, 7), facts, "   ");
    if (const analyzer::RankReport* rank = outline::featured_rank(report))
      write_shares(*rank, screen);
  }
  write_findings(report, screen);
  for (const outline::Table& table : outline::hang_tables(report, rows_per_table))
    screen.table(table);
  for (const std::string& warning : outline::warnings(report)) screen.wrapped("!  ", warning);
  return std::move(screen).finish();
}

std::string to_text(const analyzer::Report& report, std::string_view title, TerminalStyle style) {
  Screen screen{style};
  write_verdict(report, title, screen);
  if (outline::shows_only_flight_records(report)) return std::move(screen).finish();
  for (const outline::Table& table : outline::job_tables(report, rows_per_table))
    screen.table(table);
  if (const analyzer::RankReport* rank = outline::featured_rank(report))
    write_rank(report, *rank, screen);
  const std::vector<std::string> notes = outline::rule_notes(report);
  if (!notes.empty()) screen.gap();
  for (const std::string& note : notes) screen.wrapped("", note);
  return std::move(screen).finish();
}

std::string to_text(const outline::Page& page, TerminalStyle style) {
  Screen screen{style};
  screen.heading(page.title);
  screen.wrapped("", page.verdict);
  for (const std::string& warning : page.warnings) screen.wrapped("!  ", warning);
  if (!page.items.empty()) screen.gap();
  for (const auto& [title, location, text] : page.items) {
    screen.headings(std::array{title, location});
    if (!text.empty()) screen.wrapped("   ", text);
  }
  if (!page.notes.empty()) screen.gap();
  for (const std::string& note : page.notes) screen.wrapped("", note);
  for (const outline::Table& table : page.tables) screen.table(table);
  return std::move(screen).finish();
}

}  // namespace stepscope::exporters
