// One row for each step, span, GPU event and sample of a stack.
#include <algorithm>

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
  SpanIndex op = no_span;     // That launched it.
  SpanIndex owner = no_span;  // Whose phase, module and location it has.
  trace::ArgumentsId arguments{};
  std::string location;  // These three are a sample's.
  trace::ThreadState state = trace::ThreadState::unknown;
  trace::TextId stack{};
};

std::int64_t step_at(const LinkedRank& rank, std::int64_t time_ns) {
  const auto after = std::ranges::upper_bound(rank.steps, time_ns, {}, &trace::Step::start_ns);
  const bool is_inside = after != rank.steps.begin() && time_ns < (after - 1)->end_ns();
  return is_inside ? (after - 1)->number : absent;
}

void write_row(const LinkedRank& rank, const Row& row, Output& out) {
  const auto number = [&](std::int64_t value) {
    out << ",";
    if (value != absent) out << value;
  };
  const auto text = [&](std::string_view value) {
    out << ",";
    if (!value.empty()) out << csv_text(std::string{value});
  };
  const analyzer::Owner owner = rank.attribution.of(row.owner);
  const trace::Arguments& arguments = rank.catalog[row.arguments];
  out << rank.events.rank;
  number(row.step);
  text(row.kind);
  text(row.name);
  for (const std::int64_t value :
       {row.start_ns, row.duration_ns, row.self_ns, row.thread, row.device, row.stream})
    number(value);
  text(row.op == no_span ? "" : rank.name(rank.events.spans[row.op]));
  text(row.owner == no_span ? "" : trace::name_of(owner.phase));
  text(rank.attribution.modules[owner.module].path);
  text(row.location.empty() ? rank.place_name(owner.place) : row.location);
  text(rank.catalog[arguments.shapes]);
  text(rank.catalog[arguments.dtypes]);
  number(arguments.flops);
  number(arguments.bytes);
  text(name_of(row.state));
  text(rank.catalog[row.stack]);
  out << "\n";
}

void write_samples(const LinkedRank& rank, Output& out) {
  for (std::size_t at = 0; at < rank.events.stacks.size(); ++at) {
    const analyzer::Sample& sample = rank.stacks.samples[at];
    write_row(rank,
              {.step = sample.is_folded() ? absent : step_at(rank, sample.time.start_ns),
               .kind = "sample",
               .name = rank.stacks.frames[sample.stack].function,
               .start_ns = sample.time.start_ns,
               .duration_ns = sample.time.duration_ns(),
               .self_ns = sample.weight_ns,
               .thread = rank.catalog.threads[sample.thread].tid,
               .location = rank.stacks.user_location(sample.stack),
               .state = sample.state,
               .stack = rank.events.stacks[at].stack},
              out);
  }
}

}  // namespace

void write_event_csv(const LinkedRank& rank, const ExportContext& context, Output& out) {
  if (context.begins_file) out << header;
  for (const trace::Step& step : rank.steps) {
    write_row(rank,
              {.step = step.number,
               .kind = "step",
               .start_ns = step.start_ns,
               .duration_ns = step.duration_ns},
              out);
  }
  for (SpanIndex index = 0; index < rank.events.spans.size(); ++index) {
    const trace::Span& span = rank.events.spans[index];
    const trace::Kind kind = rank.site(span).kind;
    const bool has_self_time = kind != trace::Kind::frame && kind != trace::Kind::module;
    write_row(rank,
              {.step = step_at(rank, span.start_ns),
               .kind = name_of(kind),
               .name = rank.name(span),
               .start_ns = span.start_ns,
               .duration_ns = span.duration_ns,
               .self_ns = has_self_time ? rank.nesting.self_ns[index] : absent,
               .thread = rank.catalog.threads[span.thread].tid,
               .owner = index,
               .arguments = span.arguments},
              out);
  }
  for (std::size_t index = 0; index < rank.events.gpu.size(); ++index) {
    const trace::GpuEvent& event = rank.events.gpu[index];
    const analyzer::Launch& launch = rank.launches[index];
    write_row(rank,
              {.step = step_at(rank, launch.issued_ns),
               .kind = name_of(rank.site(event).kind),
               .name = rank.name(event),
               .start_ns = event.start_ns,
               .duration_ns = event.duration_ns,
               .device = rank.catalog.devices[event.device].index,
               .stream = event.stream,
               .op = launch.op,
               .owner = launch.op != no_span ? launch.op : launch.call,
               .arguments = event.arguments},
              out);
  }
  write_samples(rank, out);
}

}  // namespace stepscope::exporters
