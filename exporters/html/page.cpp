// One self-contained page. Words and tables are plain HTML; scripts add charts and sorting.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/ranks/charts.h"
#include "exporters/exporters.h"
#include "exporters/html/canvas.js.h"
#include "exporters/html/chart_data.h"
#include "exporters/html/charts.js.h"
#include "exporters/html/colors.h"
#include "exporters/html/flames.js.h"
#include "exporters/html/machine.js.h"
#include "exporters/html/page.css.h"
#include "exporters/html/page.js.h"
#include "exporters/html/roofline.js.h"
#include "exporters/html/timeline.js.h"
#include "exporters/markup.h"
#include "outline/hang.h"
#include "outline/outline.h"

namespace stepscope::exporters {
namespace {

constexpr std::size_t rows_per_table = 1000;
constexpr std::size_t rows_of_a_large_job = 64;
constexpr std::int64_t least_plotted_bytes = 1024;

constexpr std::string_view frame = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>{title} · stepscope</title>
<style>
{color_style}{style}</style>
</head>
<body>
<h1>{title}</h1>
{body}<script>
"use strict";
{colors}{canvas}{charts}{roofline}{timeline}{flames}{machine}{start}</script>
</body>
</html>
)";

std::string element(std::string_view tag, std::string_view style, std::string_view text) {
  if (text.empty()) return "";
  return fmt::format("<{0} class=\"{1}\">{2}</{0}>\n", tag, style, as_markup(text));
}

std::string table_html(const outline::Table& table) {
  std::string html = "<div class=\"table\"><table>\n<thead><tr>";
  for (const std::string& header : table.headers) {
    html += fmt::format("<th><button>{}</button></th>", as_markup(header));
  }
  html += "</tr></thead>\n<tbody>\n";
  for (const std::vector<outline::Cell>& row : table.rows) {
    html += "<tr>";
    for (const outline::Cell& cell : row) {
      const std::string order = cell.number ? fmt::format(" data-order=\"{}\"", *cell.number) : "";
      const std::string title =
          cell.full_text.empty() ? "" : fmt::format(" title=\"{}\"", as_markup(cell.full_text));
      html += fmt::format("<td{}{}>{}</td>", order, title, as_markup(cell.text));
    }
    html += "</tr>\n";
  }
  html += "</tbody></table></div>\n";
  if (table.rows_left_out == 0) return html;
  return html +
         element("p", "note", fmt::format("The JSON report has {} more.", table.rows_left_out));
}

std::string step_html(const analyzer::Report& report) {
  std::string bar;
  std::string legend;
  if (const analyzer::RankReport* rank = outline::featured_rank(report)) {
    for (const auto& [part, share, text] : outline::step_shares(*rank)) {
      const std::string color = fmt::format("background: var(--{})", trace::name_of(part));
      bar += fmt::format(R"(<i style="{}; flex: {:.4f}" title="{}"></i>)", color, share, text);
      legend += fmt::format(R"(<span><i style="{}"></i>{}</span>)", color, text);
    }
  }
  std::string html;
  if (!bar.empty())
    html = fmt::format("<div class=\"parts\">{}</div>\n<p class=\"legend\">{}</p>\n", bar, legend);
  for (const std::string& note : outline::step_notes(report)) html += element("p", "step", note);
  if (const analyzer::RankReport* rank = outline::featured_rank(report))
    html += element("p", "step", outline::run_line(*rank));
  return html;
}

std::string verdict_html(const analyzer::Report& report) {
  std::string html = "<ul class=\"facts\">\n";
  for (const std::string& fact : outline::headline(report)) html += element("li", "fact", fact);
  html += "</ul>\n";
  for (const std::string& warning : outline::warnings(report))
    html += element("p", "warning", warning);

  html += step_html(report);

  html += fmt::format("<h2>{}</h2>\n", as_markup(outline::findings_heading(report)));
  const outline::PlanChart chart = outline::plan_chart(report);
  html += element("p", "plan", chart.sentence);
  for (const auto& [label, time, share] : chart.rows) {
    html += fmt::format(
        R"(<div class="stage"><span>{}</span><b>{}</b><div><i style="width: {:.2f}%"></i></div></div>)",
        label, time, 100 * share);
  }
  for (const auto& [finding, title, summary, basis, is_minor] : outline::advice(report)) {
    html += "<article>\n" + element("h3", "title", title) +
            element("code", "location", finding->location) + element("p", "summary", summary) +
            element("p", "fix", finding->fix) + element("p", "basis", basis) + "</article>\n";
  }
  html += element("p", "note", outline::checks_line(report));
  for (const std::string& note : outline::rule_notes(report)) html += element("p", "note", note);
  return html;
}

std::string chart_html(std::string_view chart, std::string_view heading,
                       std::string_view note = "") {
  return element("h2", "chart", heading) + element("p", "note", note) +
         fmt::format("<figure data-chart=\"{}\"></figure>\n", chart);
}

std::string rank_html(const analyzer::RankReport& rank, bool is_shown) {
  std::string html =
      fmt::format("<section data-rank=\"{}\"{}>\n", rank.rank, is_shown ? "" : " hidden");
  html += fmt::format("<script type=\"application/json\">{}</script>\n", chart_data(rank));
  if (!rank.steps.empty())
    html += chart_html("steps", "Step time", outline::step_sources_line(rank));
  for (const analyzer::MemoryUse& use : rank.memory) {
    // A GPU's run keeps a few scalars on the host. The script finds each plot's data by its place.
    const bool is_last_of_several = &use == &rank.memory.back() && rank.memory.size() > 1;
    if (is_last_of_several && use.device == "cpu" && use.peak.total_bytes < least_plotted_bytes)
      break;
    html += chart_html("memory", use.device.empty() ? "Memory" : "Memory on " + use.device,
                       use.has_inferred_categories ? "The categories are inferred." : "");
  }
  if (!rank.timeline.lanes.empty()) {
    const auto& step = rank.timeline.step_number;
    html += chart_html("timeline",
                       step ? fmt::format("Timeline of step {}, the median", *step) : "Timeline",
                       "Drag across it to zoom in; double-click to see all of it.");
  }
  if (!rank.host.python.flame.empty()) {
    html += chart_html("flame", "Python stacks",
                       "A bar is a line of code, below the line that called it. The wider it is, "
                       "the more time it took after warm-up, awake or not. Click one to zoom in.");
  }
  if (!rank.machine_curves.empty()) {
    html += chart_html("machine", "The machine",
                       rank.steps.empty() ? "" : "The time of the steps is shaded.");
  }
  if (std::ranges::any_of(rank.roofline.points, &analyzer::Roofline::Point::is_plotted)) {
    html += chart_html("roofline", "Roofline",
                       "A circle is an operator with its shapes. A larger one took more time.");
  }
  const std::vector<outline::Table> tables = outline::rank_tables(rank, rows_per_table);
  if (!tables.empty()) html += "<h2>Totals</h2>\n";
  for (const outline::Table& table : tables) html += table_html(table);
  return html + "</section>\n";
}

std::string ranks_html(const analyzer::Report& report) {
  const analyzer::RankReport* featured = outline::featured_rank(report);
  const bool shows_all = report.ranks.size() <= analyzer::most_ranks_with_charts;
  std::string choices;
  std::string sections;
  for (const analyzer::RankReport& rank : report.ranks) {
    if (!shows_all && &rank != featured && rank.timeline.lanes.empty()) continue;
    choices +=
        fmt::format("<option{}>{}</option>", &rank == featured ? " selected" : "", rank.rank);
    sections += rank_html(rank, &rank == featured);
  }
  if (report.ranks.size() < 2) return sections;
  return fmt::format("<p><label>Show rank <select id=\"rank\">{}</select></label>{}</p>\n", choices,
                     shows_all ? "" : " For another, write a report with --rank.") +
         sections;
}

std::string whole_page(std::string_view title, std::string_view body) {
  return fmt::format(
      frame, fmt::arg("title", as_markup(title)), fmt::arg("body", body),
      fmt::arg("color_style", colors_css()), fmt::arg("colors", colors_js()),
      fmt::arg("style", embedded::page_css), fmt::arg("canvas", embedded::canvas_js),
      fmt::arg("charts", embedded::charts_js), fmt::arg("roofline", embedded::roofline_js),
      fmt::arg("timeline", embedded::timeline_js), fmt::arg("flames", embedded::flames_js),
      fmt::arg("machine", embedded::machine_js), fmt::arg("start", embedded::page_js));
}

}  // namespace

std::string to_html(const analyzer::Report& report, std::string_view title) {
  std::string body = verdict_html(report);
  for (const outline::Table& table : outline::hang_tables(report, rows_per_table))
    body += table_html(table);
  if (outline::shows_only_flight_records(report)) return whole_page(title, body);
  const std::vector<outline::Table> tables = outline::job_tables(
      report, report.ranks.size() > rows_of_a_large_job ? rows_of_a_large_job : rows_per_table);
  if (!tables.empty())
    body += report.ranks.size() > 1 ? "<h2>Ranks</h2>\n" : "<h2>Communication</h2>\n";
  for (const outline::Table& table : tables) body += table_html(table);
  body += ranks_html(report);
  return whole_page(title, body);
}

std::string to_html(const outline::Page& page) {
  std::string body = element("h2", "verdict", page.verdict);
  for (const std::string& warning : page.warnings) body += element("p", "warning", warning);
  for (const auto& [title, location, text] : page.items) {
    body += "<article>\n" + element("h3", "title", title) + element("code", "location", location) +
            element("p", "fix", text) + "</article>\n";
  }
  for (const std::string& note : page.notes) body += element("p", "note", note);
  for (const outline::Table& table : page.tables) body += table_html(table);
  return whole_page(page.title, body);
}

}  // namespace stepscope::exporters
