#include "importers/chrome/converter.h"

#include <limits>
#include <ranges>
#include <string>

#include "base/parse_number.h"
#include "base/utf8.h"
#include "dialects/pytorch/kineto.h"
#include "dialects/pytorch/names.h"
#include "importers/chrome/memory.h"

namespace stepscope::importers::chrome {
namespace {

using trace::absent;
using trace::HealthCause;
using trace::Kind;

constexpr std::int64_t no_time = std::numeric_limits<std::int64_t>::min();

std::int64_t nanoseconds(json::Value microseconds) {
  return microseconds.thousandths().value_or(no_time);
}

}  // namespace

Converter::Converter(std::string_view name, Header& header, trace::Sink& sink)
    : header_{header},
      sink_{sink},
      catalog_{sink.catalog()},
      source_{catalog_.sources.add({.name = to_utf8(name)})},
      tracks_{catalog_, source_},
      sites_{catalog_},
      arguments_{catalog_, header.groups()} {
  own_export::add_helpers(header.own_facts(), catalog_, tracks_);
}

void Converter::add(const Event& event) {
  if (header_.is_own_export() ? own_export::is_plot(event)
                              : pytorch::is_about_the_profiler(event.category, event.name)) {
    return;
  }
  switch (event.phase) {
    case 'X': add_complete(event); break;
    case 'B':
    case 'b':
    case 'S': open_spans_.begin(to_span(event, Kind::range, open_spans_.place_of(event))); break;
    case 'E':
    case 'e':
    case 'F': close_span(event); break;
    case 'n':
    case 'R':
    case 'i':
    case 'I': add_instant(event); break;
    case 'C': add_counters(event); break;
    case 'M': add_metadata(event); break;
    default: break;  // Flow arrows repeat what correlation ids and sequence numbers say.
  }
}

void Converter::add_metadata(const Event& event) {
  const bool may_be_xla = !header_.is_own_export();
  if (event.name == "thread_name") {
    tracks_.name_thread(event);
    if (may_be_xla) planes_.name_thread(event);
  } else if (event.name == "process_name") {
    tracks_.name_process(event);
    if (may_be_xla) planes_.name_process(event);
  } else if (event.name == "process_labels") {
    devices_.name_process(event);
  } else if (header_.is_own_export()) {
    add_reading(event);
  }
}

void Converter::add_reading(const Event& event) {
  const auto add_timed = [&](auto row) {
    if (!row) return;
    trace::time_of(*row) = nanoseconds(event.start_us);
    if (check_time(trace::time_of(*row), trace::duration_of(*row))) sink_.add(*row);
  };
  add_timed(samples_.read(event, catalog_, tracks_));
  add_timed(own_export::read_reading(event, catalog_, tracks_));
}

void Converter::add_complete(const Event& event) {
  if (header_.is_own_export() && add_step_or_compile(event)) return;
  std::optional<Kind> known = pytorch::kind_of_event(event.category, event.name);
  if (!known && planes_.is_xla()) {
    add_from_xla(event);
    return;
  }
  if (!known && event.argument("correlation").integer())
    known = pytorch::kind_in_fork(event.category);
  if (!known) devices_.see_unknown(event);
  if (known == Kind::runtime) devices_.see_call(event.category);
  const Kind kind = known.value_or(Kind::range);
  is_from_pytorch_ = is_from_pytorch_ || known || event.name.starts_with("aten::");
  if (trace::is_on_gpu(kind)) {
    add_gpu_event(event, kind);
    return;
  }
  trace::Span span = to_span(event, kind, tracks_.thread_of(event));
  span.duration_ns = nanoseconds(event.duration_us);
  // CUPTI writes 0 for a time that it could not take.
  if (kind == Kind::runtime && span.start_ns == 0) span.start_ns = no_time;
  emit(span);
}

bool Converter::add_step_or_compile(const Event& event) {
  const auto add_timed = [&](auto row) {
    if (!row) return false;
    row->start_ns = nanoseconds(event.start_us);
    row->duration_ns = nanoseconds(event.duration_us);
    if (check_time(row->start_ns, row->duration_ns)) sink_.add(*row);
    return true;
  };
  return add_timed(own_export::read_step(event, source_)) ||
         add_timed(own_export::read_compile(event, catalog_, tracks_));
}

void Converter::add_gpu_event(const Event& event, Kind kind) {
  const auto [links, description] = arguments_.read(event);
  if (trace::is_gpu_work(kind)) {
    launches_.recorded(links.correlation);
    devices_.see_work(event);
  }
  const std::int64_t start_ns = nanoseconds(event.start_us);
  const std::int64_t duration_ns = nanoseconds(event.duration_us);
  if (!check_time(start_ns > 0 ? start_ns : no_time, duration_ns)) return;

  const std::int64_t index =
      links.device != absent ? links.device : event.pid.integer().value_or(0);
  const trace::GpuEvent converted{
      .start_ns = start_ns,
      .duration_ns = duration_ns,
      .stream =
          links.stream != absent || header_.is_own_export() ? links.stream : stream_of(event.tid),
      .correlation = links.correlation,
      .operator_id = links.operator_id,
      .waits_for = links.waits_for,
      .device = tracks_.device(accelerator_type(event.category), index),
      .site = site_of(event, kind, description),
      .arguments = description.arguments,
  };
  if (header_.is_own_export()) {
    sink_.add(converted);
  } else {
    owners_.add(converted, sink_);
  }
}

std::string Converter::accelerator_type(std::string_view category) const {
  return header_.is_own_export() ? header_.own_accelerator_type() : devices_.type_of(category);
}

void Converter::add_from_xla(const Event& event) {
  const std::optional<XlaPlanes::Place> place = planes_.place_of(event);
  if (place && place->line != xla::Line::unknown) {
    add_from_xla_device(event, *place);
    return;
  }
  const auto [links, description] = arguments_.read(event, ArgumentReader::Writer::xla);
  const bool is_call = !place && links.correlation != absent;
  trace::Site site{.name = catalog_.intern(event.name)};
  if (is_call || (planes_.has_device() && xla::waits_for_device(event.name))) {
    site.kind = Kind::runtime;
    site.role = is_call ? xla::role_of_call(event.name) : trace::Role::sync;
  } else if (xla::is_python_frame(event.name)) {
    site.kind = Kind::frame;
  } else if (xla::is_compile(event.name)) {
    site.role = trace::Role::compile;
  }
  is_from_jax_ = is_from_jax_ || xla::is_from_jax(event.name);
  has_xla_launches_ |= site.role == trace::Role::launch;

  const trace::Span span{.start_ns = nanoseconds(event.start_us),
                         .duration_ns = nanoseconds(event.duration_us),
                         .correlation = is_call ? links.correlation : absent,
                         .thread = tracks_.thread_of(event),
                         .site = catalog_.intern(site),
                         .arguments = description.arguments};
  const auto step = parse_number<std::uint32_t>(event.argument("step_num").text());
  if (!step || place) {
    emit(span);
  } else if (check_time(span.start_ns, span.duration_ns)) {
    xla_steps_.add_range(span, event.name, *step);
  }
}

void Converter::add_from_xla_device(const Event& event, const XlaPlanes::Place& place) {
  const bool is_work = place.line == xla::Line::stream || place.line == xla::Line::operations;
  const Kind kind = is_work ? xla::kind_of_work(place.line, event.name) : Kind::gpu_range;
  const auto [links, description] = arguments_.read(event, ArgumentReader::Writer::xla);
  if (is_work) launches_.recorded(links.correlation);
  trace::GpuEvent converted{.start_ns = nanoseconds(event.start_us),
                            .duration_ns = nanoseconds(event.duration_us),
                            .stream = stream_of(event.tid),
                            .correlation = is_work ? links.correlation : absent,
                            .device = tracks_.device(place.device.type, place.device.index),
                            .arguments = description.arguments};
  if (!check_time(converted.start_ns, converted.duration_ns)) return;
  if (kind == Kind::memcpy) {
    const xla::Copy copy = xla::describe_copy(event.name, event.argument("memcpy_details").text());
    trace::Arguments arguments = catalog_[description.arguments];
    arguments.bytes = copy.bytes;
    converted.arguments = catalog_.intern(arguments);
    converted.site = sites_.find(copy.name, kind);
  } else {
    converted.site = sites_.find(event.name, kind);
  }
  if (place.line == xla::Line::steps) xla_steps_.add_from_device(converted);
  sink_.add(converted);
}

void Converter::add_instant(const Event& event) {
  if (event.name != "[memory]") {
    emit(to_span(event, Kind::mark, tracks_.thread_of(event)));
  } else if (const std::int64_t time_ns = nanoseconds(event.start_us); check_time(time_ns, 0)) {
    sink_.add(to_memory_event(event, time_ns, tracks_, catalog_));
  }
}

void Converter::add_counters(const Event& event) {
  const std::int64_t time_ns = nanoseconds(event.start_us);
  if (!check_time(time_ns, 0)) return;
  for (const auto& [series, value] : event.arguments) {
    const std::optional<double> number = value.real();
    if (!number) continue;
    std::string name{event.name};
    if (event.arguments.size() > 1) name.append(" ").append(series);
    sink_.add(trace::CounterSample{.time_ns = time_ns,
                                   .value = *number,
                                   .thread = tracks_.thread_of(event),
                                   .name = catalog_.intern(name)});
  }
}

void Converter::close_span(const Event& event) {
  trace::Span span = open_spans_.end(event, catalog_).value_or(trace::Span{.start_ns = no_time});
  const std::int64_t end_ns = nanoseconds(event.start_us);
  const bool is_timed = trace::is_usable_time(span.start_ns) && trace::is_usable_time(end_ns);
  span.duration_ns = is_timed ? end_ns - span.start_ns : no_time;
  emit(span);
}

trace::Span Converter::to_span(const Event& event, Kind kind, trace::ThreadId thread) {
  const auto [links, description] = arguments_.read(event);
  if (kind == Kind::op && (links.has_forward_thread || pytorch::is_backward(event.name))) {
    kind = Kind::backward;
  }
  const trace::SiteId site = site_of(event, kind, description);
  return {
      .start_ns = nanoseconds(event.start_us),
      .correlation = kind == Kind::runtime ? links.correlation : links.operator_id,
      .sequence = links.sequence,
      .thread = thread,
      .site = site,
      .arguments = costs_.add_to(description.arguments, site),
      .module = description.module,
  };
}

trace::SiteId Converter::site_of(const Event& event, Kind kind, const Description& description) {
  if (std::optional<trace::Site> declared = description.declared_site;
      declared && trace::is_on_gpu(declared->kind) == trace::is_on_gpu(kind)) {
    declared->name = catalog_.intern(event.name);
    return catalog_.intern(*declared);
  }
  const trace::SiteId site = sites_.find(event.name, kind);
  if (description.user_file == trace::TextId{} || trace::is_on_gpu(kind)) return site;
  trace::Site located = catalog_[site];
  located.file = description.user_file;
  located.line = description.user_line;
  return catalog_.intern(located);
}

void Converter::emit(const trace::Span& span) {
  if (!check_time(span.start_ns, span.duration_ns)) return;
  if (header_.is_own_export()) {
    sink_.add(span);
    return;
  }
  if (const auto number = pytorch::step_number(catalog_.name(span.site))) {
    ++step_count_;
    sink_.add(trace::Step{.number = *number,
                          .start_ns = span.start_ns,
                          .duration_ns = span.duration_ns,
                          .source = source_});
    return;
  }
  const Kind kind = catalog_[span.site].kind;
  if (kind == Kind::runtime) note_runtime_call(span);
  if (trace::is_operation(kind)) {
    owners_.add_operator(span);
    compiles_.see(span);
  }
  sink_.add(span);
}

void Converter::note_runtime_call(const trace::Span& call) {
  const std::string_view name = catalog_.name(call.site);
  header_.note_runtime_call(name);
  const trace::Role role = catalog_[call.site].role;
  if (role != trace::Role::none) owners_.add_call(call);
  if (role == trace::Role::launch) {
    launches_.launched(call.correlation, call.start_ns);
  } else if (name.find("StreamBeginCapture") != std::string_view::npos) {
    launches_.capture_began(call.start_ns);
  } else if (name.find("StreamEndCapture") != std::string_view::npos) {
    launches_.capture_ended(call.start_ns);
  }
}

bool Converter::check_time(std::int64_t start_ns, std::int64_t duration_ns) {
  const bool usable = trace::is_usable_time(start_ns, duration_ns);
  if (!usable) ++invalid_time_count_;
  return usable;
}

trace::Source& Converter::finish() {
  owners_.finish(sink_);
  const std::string type = accelerator_type({});
  if (!planes_.is_xla()) tracks_.retype_devices("cuda", type);
  header_.apply(catalog_, source_, type);
  xla_steps_.finish(sink_, source_, has_xla_launches_);
  trace::Source& source = catalog_.sources[source_];
  for (trace::Source& helper :
       catalog_.sources | std::views::drop(static_cast<std::size_t>(source_) + 1)) {
    helper.name = source.name;
    helper.host = source.host;
    helper.rank = source.rank;
    helper.clock_base_ns = source.clock_base_ns;
  }
  if (!header_.is_own_export()) {
    if (is_from_pytorch_ || source.metadata.contains("schemaVersion")) {
      source.framework = "pytorch";
      devices_.note_unread(source);
    } else {
      if (is_from_jax_) source.framework = "jax";
      tracks_.qualify_names();
    }
    planes_.note_unread(catalog_, source_);
  }
  compiles_.finish(source);
  if (step_count_ > 0) source.step_sources.push_back({"ProfilerStep", step_count_});

  invalid_time_count_ += open_spans_.count();
  source.note(HealthCause::unusable_times, invalid_time_count_,
              "records with no usable time were left out");
  source.note(HealthCause::kernels_missing, launches_.count_missing(),
              "kernels were launched that the trace has no record of");
  return source;
}

}  // namespace stepscope::importers::chrome
