// What a report says to people, in any form: the exporters and the viewer only lay this out.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analyzer/report.h"

namespace stepscope::outline {

struct Cell {
  std::string text;
  std::optional<double> number;  // What it sorts by.
  std::string full_text;         // If `text` is an abbreviation.
};

// The first column holds names, and the others figures.
struct Table {
  std::vector<std::string> headers;
  std::vector<std::vector<Cell>> rows;
  std::size_t rows_left_out = 0;
};

// A result that is only words and tables.
struct Page {
  struct Item {
    std::string title;
    std::string location;
    std::string text;
  };

  std::string title;
  std::string verdict;
  std::vector<std::string> warnings;
  std::vector<Item> items;
  std::vector<std::string> notes;
  std::vector<Table> tables;
};

// "NVIDIA A100", "200 steps", "median 84.1 ms (p95 91.0 ms)", "peak 11.2 GiB"
std::vector<std::string> headline(const analyzer::Report& report);

// A line for each health issue, and then how the job ended, unless it ended well.
std::vector<std::string> warnings(const analyzer::Report& report);

std::string_view words_for(analyzer::Part part);

struct PartShare {
  analyzer::Part part;
  double share;
  std::string text;  // "waiting for data 24%"
};

// Those worth naming, the largest first.
std::vector<PartShare> step_shares(const analyzer::RankReport& rank);

// "training 81%", "checkpoints 12%": all of the job's time, the largest first. Empty where it has
// only training to name, as in a profile of a few steps.
std::vector<std::string> run_shares(const analyzer::RankReport& rank);
// "Run of 12.4 s: training 81%, checkpoints 12%", or nothing.
std::string run_line(const analyzer::RankReport& rank);

// What the shares and savings count, and the answers to what-if questions.
std::vector<std::string> step_notes(const analyzer::Report& report);

// The findings of one rule, told through its worst rank.
struct Advice {
  const analyzer::Finding* finding;
  std::string title;  // With the saving and the ranks.
  std::string summary;
  std::string basis;      // The rule, and what its saving rests on.
  bool is_minor = false;  // It adds under 1% to the fixes before it.
};

std::vector<Advice> advice(const analyzer::Report& report);

// The step now, and after each stage of the plan.
struct PlanChart {
  struct Row {
    std::string label;  // "now", "after 1", "after 2 and 3": by the numbers of the advice.
    std::string time;
    double share = 1;  // Of the step now.
  };

  std::string sentence;  // "With these 3 fixes a step takes 38.0 ms." Empty if there is no plan.
  std::vector<Row> rows;
};

PlanChart plan_chart(const analyzer::Report& report);

// What stands above the advice, or in its place. It never says "No findings" of what was not seen.
std::string findings_heading(const analyzer::Report& report);
// "31 other checks are clean. Not checked: straggler, slowdown."
std::string checks_line(const analyzer::Report& report);
// Which rules could not be checked, and why.
std::vector<std::string> rule_notes(const analyzer::Report& report);

// The ranks, who waited for whom, and the collectives: those that have rows.
std::vector<Table> job_tables(const analyzer::Report& report, std::size_t max_rows);
// The one to show where there is room for one: the straggler, or else that with the slowest steps.
const analyzer::RankReport* featured_rank(const analyzer::Report& report);
// "rank 3, the slowest"
std::string describe_featured_rank(const analyzer::Report& report);

// "Steps counted by: optimizer Adam 30, loader 30"
std::string step_sources_line(const analyzer::RankReport& rank);

// Those that have rows.
std::vector<Table> rank_tables(const analyzer::RankReport& rank, std::size_t max_rows);

}  // namespace stepscope::outline
