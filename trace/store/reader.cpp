#include "trace/store/reader.h"

#include <algorithm>
#include <deque>
#include <future>
#include <limits>
#include <ranges>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/parallel.h"
#include "trace/merge/attempts.h"
#include "trace/model/secrets.h"
#include "trace/store/event_scan.h"
#include "trace/store/sampling/step_sample.h"
#include "trace/store/sampling/window_reader.h"
#include "trace/store/schema.h"
#include "trace/store/stacks/stack_reader.h"
#include "trace/store/writer.h"

namespace stepscope::trace {
namespace {

constexpr std::int64_t events_per_report = 65536;
constexpr std::size_t rows_per_block = 32768;
// A row of a group may stand for any number of steps, each of which takes memory.
constexpr std::int64_t most_estimated_steps = 1 << 25;

class Reader {
 public:
  Reader(const std::filesystem::path& path, Sink& sink, const Progress& progress)
      : database_{path, Database::Access::read_only},
        sink_{sink},
        catalog_{sink.catalog()},
        progress_{progress} {}

  void read() {
    // One transaction, so that a trace that is being written is seen at a single moment.
    database_.execute("BEGIN");
    migrate(database_);
    read_catalog();
    std::vector<Step> steps;
    scan<Step>([&](const Step& step) { steps.push_back(step); });
    read_step_groups(steps);
    if (!read_some_steps(steps)) read_all_steps(steps);
    for (const Step& step : steps) sink_.add(step);
    if (sink_.selection.takes_open_spans) read_in_one_scan<OpenSpan>();

    if (ids<SourceId>().empty()) return;
    catalog_.sources[ids<SourceId>().front()].note(HealthCause::damaged_records, damaged_rows_,
                                                   "damaged rows of the trace file were left out");
  }

  std::vector<Source> read_only_sources() {
    migrate(database_);
    read_sources();
    return {catalog_.sources.begin(), catalog_.sources.end()};
  }

 private:
  template <class Id>
  RowDecoder::IdMap<Id>& ids() {
    return decoder_.ids<Id>();
  }

  void read_catalog() {
    // Version 0.1 stored each command line among the texts too, where nothing refers to it.
    const std::set<std::string> secrets = read_sources();
    read_keyed<TextRow>([&](const TextRow& text) {
      const bool is_secret = !secrets.empty() && secrets.contains(std::string{text.value});
      return is_secret ? TextId{} : catalog_.intern(text.value);
    });
    read_keyed<Site>([&](const Site& site) { return catalog_.intern(site); });
    read_keyed<Arguments>([&](const Arguments& given) { return catalog_.intern(given); });
    read_keyed<Thread>([&](Thread thread) {
      if (catalog_.sources[thread.source].pid == absent) drop_secrets(thread);
      return catalog_.threads.add(std::move(thread));
    });
    read_keyed<Device>([&](const Device& device) { return catalog_.devices.add(device); });
  }

  // Returns the names that had arguments, as they were before they lost them.
  std::set<std::string> read_sources() {
    auto& sources = catalog_.sources;
    const std::size_t earlier_count = sources.size();
    read_keyed<Source>([&](const Source& source) {
      if (!is_usable_time(source.clock_base_ns)) fail<Source>();
      return sources.add(source);
    });
    read_rows<HealthRow>(
        [&](const HealthRow& row) { sources[row.source].health.push_back(row.issue()); });
    read_rows<StepSourceRow>(
        [&](const StepSourceRow& row) { sources[row.source].step_sources.push_back(row); });
    read_rows<MetadataRow>(
        [&](const MetadataRow& row) { sources[row.source].metadata[row.key] = row.value; });

    std::set<std::string> whole_names;
    for (Source& source : sources | std::views::drop(earlier_count)) {
      std::string name = source.name;
      drop_secrets(source);
      if (name != source.name) whole_names.insert(std::move(name));
    }
    return whole_names;
  }

  // A copy of the whole trace gets the groups themselves, and any other reader steps in their
  // place.
  void read_step_groups(std::vector<Step>& steps) {
    auto* copy =
        sink_.selection.extent == Selection::Extent::all ? dynamic_cast<Writer*>(&sink_) : nullptr;
    std::vector<StepGroup> groups;
    read_rows<StepGroup>([&](const StepGroup& group) {
      if (!is_sound(group)) {
        ++damaged_rows_;
      } else if (copy != nullptr) {
        copy->add(group);
      } else if (is_wanted(group)) {
        groups.push_back(group);
      }
    });
    if (groups.empty()) return;
    std::ranges::sort(groups, std::greater{}, &StepGroup::last_number);
    std::int64_t room = most_estimated_steps;
    for (const StepGroup& group : groups) {
      if (group.count <= room) {
        room -= group.count;
        estimate_steps(group, steps);
      } else {
        catalog_.sources[group.source].note(HealthCause::too_many_steps, group.count,
                                            "the oldest steps are too many to be read");
      }
    }
    std::ranges::stable_sort(steps, {}, [](const Step& step) {
      return std::tuple{step.source, step.start_ns, step.number};
    });
  }

  bool is_wanted(const StepGroup& group) const {
    const StepRange& steps = sink_.selection.steps;
    return sink_.selection.extent != Selection::Extent::excerpt ||
           (group.first_number <= steps.last && group.last_number >= steps.first);
  }

  void read_all_steps(std::span<const Step> steps) {
    const EventCounts counts{count_rows<Span>(), count_rows<GpuEvent>(), count_rows<MemoryEvent>()};
    event_count_ = counts.spans + counts.gpu + counts.memory;
    if (ids<SourceId>().size() == 1) sink_.expect(ids<SourceId>().front(), counts);
    open_twins();
    EventTypes::for_each([this]<class Event>() {
      if constexpr (!is_any_of<Event, Step, StackSample>) read_events<Event>();
    });
    if (sink_.selection.extent == Selection::Extent::all) {
      read_events<StackSample>();
    } else {
      damaged_rows_ += StackReader{database_, decoder_, sink_}.read_sample(steps);
    }
  }

  // Returns false if the sink is to get them all.
  bool read_some_steps(std::vector<Step>& steps) {
    const Selection& selection = sink_.selection;
    if (selection.extent == Selection::Extent::all) return false;
    for_each_table([this]<class Row>() { table_name<Row>(); });
    WindowReader windows{database_, decoder_, sink_};
    auto numbers = choose_steps(steps, windows.event_count(), selection);
    if (!numbers) return false;
    numbers->merge(choose_in_judged_attempt(steps, windows.event_count()));
    windows.choose(steps, *numbers);
    damaged_rows_ += windows.read();

    const bool is_excerpt = selection.extent == Selection::Extent::excerpt;
    const auto add_summary = [&](const auto& event) {
      if (!is_excerpt || windows.wants(catalog_.source_of(event), {time_of(event), time_of(event)}))
        sink_.add(event);
    };
    EventTypes::for_each([&]<class Event>() {
      if constexpr (!is_detail<Event> && !is_any_of<Event, Step, StackSample>)
        scan<Event>(add_summary);
    });
    StackReader stacks{database_, decoder_, sink_};
    damaged_rows_ += is_excerpt ? stacks.read_excerpt(windows) : stacks.read_sample(steps);
    std::erase_if(steps, [&](const Step& step) {
      return is_excerpt && !selection.steps.contains(step.number);
    });
    for (Step& step : steps) {
      step.is_unread = step.has_detail && !numbers->contains(step.number);
      step.has_detail &= !step.is_unread;
    }
    return true;
  }

  // After a restart steps are numbered anew, and a long attempt would crowd out a short one.
  std::set<std::int64_t> choose_in_judged_attempt(std::span<const Step> steps,
                                                  std::int64_t events) {
    Attempts attempts;
    for (const SourceId id : ids<SourceId>()) attempts.add(catalog_.sources[id]);
    if (!attempts.are_several()) return {};
    std::set<SourceId> judged;
    for (const SourceId id : ids<SourceId>()) {
      if (attempts.attempt_of(catalog_.sources[id]) == attempts.judged()) judged.insert(id);
    }
    std::vector<Step> own;
    std::set<std::int64_t> all;
    for (const Step& step : steps) {
      if (!judged.contains(step.source)) continue;
      own.push_back(step);
      if (sink_.selection.steps.contains(step.number)) all.insert(step.number);
    }
    const std::int64_t share =
        events / std::max<std::int64_t>(std::ssize(steps), 1) * std::ssize(own);
    return choose_steps(own, share, sink_.selection).value_or(all);
  }

  void open_twins() {
    const std::size_t threads = threads_for(event_count_);
    // Two more keep the cores busy while a block that is done waits for an earlier one.
    while (threads > 1 && twins_.size() < threads + 2) {
      std::unique_ptr<Database> twin = database_.twin();
      if (!twin) break;
      migrate(*twin);
      twins_.push_back(std::move(twin));
    }
  }

  template <class Event>
  void read_events() {
    const std::string table = table_name<Event>();
    const auto rowid = [&](const std::string& end) {
      return database_.query_integer("SELECT " + end + "(rowid) FROM " + table);
    };
    const std::size_t count = twins_.empty() ? 0 : count_rows<Event>();
    const bool can_share = count > rows_per_block && rowid("min") == 1 &&
                           rowid("max") == static_cast<std::int64_t>(count);
    if (can_share) {
      read_in_blocks<Event>(count);
    } else {
      read_in_one_scan<Event>();
    }
  }

  template <class Event>
  void read_in_one_scan() {
    scan<Event>([this](const Event& event) { add(event); });
  }

  template <class Event>
  void scan(auto visit) {
    using Limits = std::numeric_limits<std::int64_t>;
    table_name<Event>();
    damaged_rows_ += scan_events<Event>(database_, decoder_, Limits::min(), Limits::max(), visit);
  }

  // For rows that are numbered from 1 with no gap. Each twin decodes a block on a thread of its
  // own, while this thread hands the blocks to the sink in order.
  template <class Event>
  void read_in_blocks(std::size_t count) {
    const auto decode_block = [&](std::size_t block) {
      const std::size_t before = block * rows_per_block;
      std::vector<Event> events;
      events.reserve(rows_per_block);
      scan_events<Event>(*twins_[block % twins_.size()], decoder_,
                         static_cast<std::int64_t>(before + 1),
                         static_cast<std::int64_t>(before + rows_per_block),
                         [&](const Event& event) { events.push_back(event); });
      return events;
    };
    std::deque<std::future<std::vector<Event>>> pending;
    std::size_t next_block = 0;
    const auto start_more = [&] {
      while (pending.size() < twins_.size() && next_block * rows_per_block < count) {
        pending.push_back(
            std::async(std::launch::async | std::launch::deferred, decode_block, next_block++));
      }
    };
    auto missing = static_cast<std::int64_t>(count);
    for (start_more(); !pending.empty();) {
      const std::vector<Event> events = pending.front().get();
      pending.pop_front();
      start_more();
      for (const Event& event : events) add(event);
      missing -= std::ssize(events);
    }
    damaged_rows_ += std::max<std::int64_t>(missing, 0);
  }

  void add(const auto& event) {
    if (++events_read_ % events_per_report == 0 && progress_) {
      progress_(
          std::min(1.0, static_cast<double>(events_read_) / static_cast<double>(event_count_)));
    }
    sink_.add(event);
  }

  // Everything else refers to these rows, so there is no reading on if one is damaged.
  template <class Row>
  void read_keyed(auto add) {
    using Id = decltype(add(Row{}));
    auto& known = ids<Id>();
    Statement rows = select<Row>();
    for (Row row; rows.next_row();) {
      if (!decoder_.decode(rows, row)) fail<Row>();
      if constexpr (is_name<Id>) {
        if (rows.integer(0) < 1) fail<Row>();
        known.add(rows.integer(0), add(row));
      } else {
        if (rows.integer(0) != std::ssize(known)) fail<Row>();
        known.push_back(add(row));
      }
    }
  }

  template <class Row>
  void read_rows(auto add) {
    Statement rows = select<Row>();
    for (Row row; rows.next_row();) {
      if (decoder_.decode(rows, row)) {
        add(row);
      } else {
        ++damaged_rows_;
      }
    }
  }

  template <class Row>
  Statement select() {
    return {database_,
            "SELECT " + column_names<Row>() + " FROM " + table_name<Row>() + " ORDER BY rowid"};
  }

  template <class Row>
  std::size_t count_rows() {
    return database_.query_integer("SELECT count(*) FROM " + table_name<Row>());
  }

  template <class Row>
  std::string table_name() {
    if (!has_table(database_, table_of<Row>.name)) fail<Row>();
    return std::string{table_of<Row>.name};
  }

  template <class Row>
  [[noreturn]] void fail() const {
    throw Error{database_.path(),
                "the trace is damaged, in its table '" + std::string{table_of<Row>.name} + "'"};
  }

  Database database_;
  std::vector<std::unique_ptr<Database>> twins_;
  Sink& sink_;
  Catalog& catalog_;
  const Progress& progress_;
  RowDecoder decoder_;
  std::size_t event_count_ = 0;
  std::int64_t events_read_ = 0;
  std::int64_t damaged_rows_ = 0;
};

}  // namespace

bool has_trace_header(std::string_view head) {
  constexpr std::size_t application_id_offset = 68;
  std::int64_t id = 0;
  for (const char byte : head.substr(std::min(application_id_offset, head.size()), 4)) {
    id = id << 8 | static_cast<unsigned char>(byte);
  }
  return id == application_id;
}

void read_trace(const std::filesystem::path& path, Sink& sink, const Progress& progress) {
  Reader{path, sink, progress}.read();
}

std::vector<Source> sources_in_trace(const std::filesystem::path& path) {
  ModelBuilder unused;
  return Reader{path, unused, {}}.read_only_sources();
}

Model load_trace(const std::filesystem::path& path) {
  ModelBuilder builder;
  read_trace(path, builder);
  return std::move(builder).finish();
}

}  // namespace stepscope::trace
