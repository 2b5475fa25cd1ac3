#pragma once

#include <string_view>

#include "dialects/pytorch/operator_costs.h"
#include "importers/chrome/arguments.h"
#include "importers/chrome/compiles.h"
#include "importers/chrome/devices.h"
#include "importers/chrome/event.h"
#include "importers/chrome/header.h"
#include "importers/chrome/launch_owners.h"
#include "importers/chrome/open_spans.h"
#include "importers/chrome/own_export.h"
#include "importers/chrome/sites.h"
#include "importers/chrome/tracks.h"
#include "importers/chrome/xla_steps.h"
#include "trace/model/launch_ledger.h"
#include "trace/model/sink.h"

namespace stepscope::importers::chrome {

// Puts the events of one Chrome trace into a sink, in our vocabulary. Each event is converted as it
// comes: by its category if Kineto wrote it, by its process and thread if XLA did, and otherwise as
// a range. What needs the whole file waits for finish(): the header, the type of the devices, the
// operators of some kernels and XLA's steps.
class Converter {
 public:
  Converter(std::string_view name, Header& header, trace::Sink& sink);

  void add(const Event& event);
  trace::Source& finish();

 private:
  void add_metadata(const Event& event);
  void add_complete(const Event& event);
  bool add_step_or_compile(const Event& event);
  void add_reading(const Event& event);
  void add_gpu_event(const Event& event, trace::Kind kind);
  void add_from_xla(const Event& event);
  void add_from_xla_device(const Event& event, const XlaPlanes::Place& place);
  void add_instant(const Event& event);
  void add_counters(const Event& event);
  void close_span(const Event& event);

  std::string accelerator_type(std::string_view category) const;
  trace::Span to_span(const Event& event, trace::Kind kind, trace::ThreadId thread);
  trace::SiteId site_of(const Event& event, trace::Kind kind, const Description& description);
  void emit(const trace::Span& span);
  void note_runtime_call(const trace::Span& call);
  bool check_time(std::int64_t start_ns, std::int64_t duration_ns);

  Header& header_;
  trace::Sink& sink_;
  trace::Catalog& catalog_;
  trace::SourceId source_;
  Tracks tracks_;
  Sites sites_;
  ArgumentReader arguments_;
  CompileRanges compiles_{sink_};
  pytorch::OperatorCosts costs_{catalog_};
  trace::LaunchLedger launches_;
  LaunchOwners owners_;
  OpenSpans open_spans_{tracks_};
  KinetoDevices devices_;
  XlaPlanes planes_;
  XlaSteps xla_steps_;
  own_export::SampleReader samples_;
  bool is_from_pytorch_ = false;
  bool is_from_jax_ = false;
  bool has_xla_launches_ = false;
  std::int64_t step_count_ = 0;
  std::int64_t invalid_time_count_ = 0;
};

}  // namespace stepscope::importers::chrome
