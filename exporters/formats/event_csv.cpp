// One row for each step, span, GPU event and sample of a stack.
#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "analyzer/link/passes.h"
#include "exporters/formats/formats.h"
#include "exporters/query_output.h"

namespace stepscope::exporters {
namespace {

using analyzer::LinkedRank;
using analyzer::no_span;
using analyzer::SpanIndex;
using trace::absent;

constexpr std::string_view header =
    "rank,step,kind,name,start_ns,duration_ns,self_ns,thread,device,stream,"
    "operator,phase,module,location,shapes,dtypes,flops,bytes,state,stack\n";

// Its texts are cells: quoted where they must be, or empty.
struct Row {
  std::int64_t step = absent;
  std::string_view kind;
  std::string_view name;
  std::int64_t start_ns = 0;
  std::int64_t duration_ns = 0;
  std::int64_t self_ns = absent;
  std::int64_t thread = absent;
  std::int64_t device = absent;
  std::int64_t stream = absent;
  std::string_view op;            // That launched it.
  std::string_view owner = ",,";  // The phase, the module and the location.
  trace::ArgumentsId arguments{};
  trace::ThreadState state = trace::ThreadState::unknown;
  trace::TextId stack{};
};

std::string cell_of(std::string_view text) {
  return text.empty() ? "" : csv_text(std::string{text});
}

std::int64_t step_at(const LinkedRank& rank, std::int64_t time_ns) {
  const auto after = std::ranges::upper_bound(rank.steps, time_ns, {}, &trace::Step::start_ns);
  const bool is_inside = after != rank.steps.begin() && time_ns < (after - 1)->end_ns();
  return is_inside ? (after - 1)->number : absent;
}

// The self time that each span has in that time alone.
analyzer::Durations self_times_in(const LinkedRank& rank, const Interval& time) {
  std::vector<trace::Span> spans = rank.events.spans;
  for (trace::Span& span : spans) {
    span.duration_ns = time.overlap_ns(interval_of(span));
    span.start_ns = std::clamp(span.start_ns, time.start_ns, time.end_ns);
  }
  return analyzer::link_nesting(rank.catalog, spans).self_ns;
}

class CsvWriter {
 public:
  CsvWriter(const RankPieces& rank, Output& out) : pieces_{rank}, out_{out} {}

  void write() {
    for (const trace::Step& step : summary_.steps) {
      write({.step = step.number,
             .kind = "step",
             .start_ns = step.start_ns,
             .duration_ns = step.duration_ns});
    }
    pieces_.for_each(RankPieces::With::all_events, [this](const Piece& piece) {
      owners_.clear();
      for (const analyzer::Owner& owner : piece.rank.attribution.owners) {
        owners_.push_back(std::string{trace::name_of(owner.phase)} + ',' +
                          cell_of(piece.rank.attribution.modules[owner.module].path) + ',' +
                          cell_of(piece.rank.place_name(owner.place)));
      }
      write_spans(piece);
      write_gpu_events(piece.rank);
    });
    write_samples();
  }

 private:
  using SpanKey = std::tuple<trace::ThreadId, trace::SiteId, std::int64_t, std::int64_t>;
  struct OpenRow {
    Row row;
    std::string owner;
  };

  std::string_view cell(trace::TextId text) {
    const auto [entry, is_new] = cells_.try_emplace(text);
    if (is_new) entry->second = cell_of(catalog_[text]);
    return entry->second;
  }
  std::string_view name_cell(const auto& event) { return cell(catalog_[event.site].name); }
  std::string_view owner_cells(const LinkedRank& rank, SpanIndex span) const {
    return span == no_span ? Row{}.owner : owners_[rank.attribution.owner_of[span]];
  }

  void write(const Row& row) {
    const auto number = [&](std::int64_t value) {
      out_ << ",";
      if (value != absent) out_ << value;
    };
    const auto text = [&](trace::TextId value) {
      out_ << ",";
      if (value != trace::TextId{}) out_ << cell(value);
    };
    const trace::Arguments& arguments = catalog_[row.arguments];
    out_ << summary_.events.rank;
    number(row.step);
    out_ << "," << row.kind << "," << row.name;
    for (const std::int64_t value :
         {row.start_ns, row.duration_ns, row.self_ns, row.thread, row.device, row.stream})
      number(value);
    out_ << "," << row.op << "," << row.owner;
    text(arguments.shapes);
    text(arguments.dtypes);
    number(arguments.flops);
    number(arguments.bytes);
    out_ << "," << name_of(row.state);
    text(row.stack);
    out_ << "\n";
  }

  // The row of a span that goes on into later pieces waits until its self time is whole.
  void write_spans(const Piece& piece) {
    const LinkedRank& rank = piece.rank;
    const Interval counted{piece.is_first ? start_of_time_ns : piece.time.start_ns,
                           piece.is_last ? end_of_time_ns : piece.time.end_ns};
    const auto is_inside = [&](const trace::Span& span) {
      return span.start_ns >= counted.start_ns && span.end_ns() <= counted.end_ns;
    };
    std::optional<analyzer::Durations> cut;
    if (!std::ranges::all_of(rank.events.spans, is_inside)) cut = self_times_in(rank, counted);
    const analyzer::Durations& self_ns = cut ? *cut : rank.nesting.self_ns;

    std::multimap<SpanKey, OpenRow> still_open;
    for (SpanIndex index = 0; index < rank.events.spans.size(); ++index) {
      const trace::Span& span = rank.events.spans[index];
      const SpanKey key{span.thread, span.site, span.start_ns, span.duration_ns};
      Row row;
      std::string owner;
      if (piece.time.contains(span.start_ns)) {
        row = row_of(rank, index);
      } else if (const auto open = open_.lower_bound(key);
                 open != open_.end() && open->first == key) {
        row = open->second.row;
        owner = std::move(open->second.owner);
        row.owner = owner;
        open_.erase(open);
      } else {
        continue;
      }
      if (row.self_ns != absent) row.self_ns += self_ns[index];
      if (span.end_ns() <= counted.end_ns) {
        write(row);
      } else {
        still_open.emplace(key, OpenRow{row, std::string{row.owner}});
      }
    }
    open_ = std::move(still_open);
  }

  Row row_of(const LinkedRank& rank, SpanIndex index) {
    const trace::Span& span = rank.events.spans[index];
    const trace::Kind kind = rank.site(span).kind;
    const bool has_self_time = kind != trace::Kind::frame && kind != trace::Kind::module;
    return {.step = step_at(summary_, span.start_ns),
            .kind = name_of(kind),
            .name = name_cell(span),
            .start_ns = span.start_ns,
            .duration_ns = span.duration_ns,
            .self_ns = has_self_time ? 0 : absent,
            .thread = catalog_.threads[span.thread].tid,
            .owner = owner_cells(rank, index),
            .arguments = span.arguments};
  }

  void write_gpu_events(const LinkedRank& rank) {
    for (std::size_t index = 0; index < rank.events.gpu.size(); ++index) {
      const trace::GpuEvent& event = rank.events.gpu[index];
      const analyzer::Launch& launch = rank.launches[index];
      if (!pieces_.window().contains(launch.issued_ns)) continue;
      write({.step = step_at(summary_, launch.issued_ns),
             .kind = name_of(rank.site(event).kind),
             .name = name_cell(event),
             .start_ns = event.start_ns,
             .duration_ns = event.duration_ns,
             .device = catalog_.devices[event.device].index,
             .stream = event.stream,
             .op = launch.op == no_span ? "" : name_cell(rank.events.spans[launch.op]),
             .owner = owner_cells(rank, launch.op != no_span ? launch.op : launch.call),
             .arguments = event.arguments});
    }
  }

  void write_samples() {
    const analyzer::Stacks& stacks = summary_.stacks;
    for (std::size_t at = 0; at < summary_.events.stacks.size(); ++at) {
      const analyzer::Sample& sample = stacks.samples[at];
      const std::optional<Interval> time = part_in(pieces_.window(), sample.time);
      if (!time) continue;
      const std::string name = cell_of(stacks.frames[sample.stack].function);
      const std::string owner = ",," + cell_of(stacks.user_location(sample.stack));
      write({.step = sample.is_folded() ? absent : step_at(summary_, time->start_ns),
             .kind = "sample",
             .name = name,
             .start_ns = time->start_ns,
             .duration_ns = time->duration_ns(),
             .self_ns = sample.weight_in(*time),
             .thread = catalog_.threads[sample.thread].tid,
             .owner = owner,
             .state = sample.state,
             .stack = summary_.events.stacks[at].stack});
    }
  }

  const RankPieces& pieces_;
  Output& out_;
  const LinkedRank& summary_ = pieces_.summary();
  const trace::Catalog& catalog_ = summary_.catalog;
  std::unordered_map<trace::TextId, std::string> cells_;
  std::vector<std::string> owners_;  // For each of the piece's.
  std::multimap<SpanKey, OpenRow> open_;
};

}  // namespace

void write_event_csv(const RankPieces& rank, const ExportContext& context, Output& out) {
  if (context.begins_file) out << header;
  CsvWriter{rank, out}.write();
}

}  // namespace stepscope::exporters
