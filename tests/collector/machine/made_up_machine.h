// A folder that looks like /proc and /sys, and a watch on it whose clock the test moves.
#pragma once

#include <gmock/gmock.h>

#include "collector/machine/machine_watch.h"
#include "tests/support/temporary_folder.h"
#include "trace/model/model.h"

namespace stepscope::machine {

class MadeUpMachine : public testing::Test {
 protected:
  static constexpr std::int64_t ms = 1'000'000;
  static constexpr double mib = 1 << 20;

  struct State {
    std::int64_t anonymous_mib = 100;
    std::string cores = "0-1";
    std::int64_t user_ticks = 0;
    std::int64_t start_ticks = 7;
  };

  MadeUpMachine() {
    write("proc/meminfo", "MemTotal: 8388608 kB\nMemAvailable: 6291456 kB\n");
    set_idle({0, 0, 0, 0});
  }

  void write(const std::string& file, const std::string& text) {
    std::filesystem::create_directories((folder / file).parent_path());
    folder.write(file, text);
  }
  void set_idle(std::initializer_list<int> ticks) {
    std::string text = "cpu  1 1 1 1 1\n";
    for (int core = 0; const int idle : ticks)
      text += "cpu" + std::to_string(core++) + " 5 0 5 " + std::to_string(idle) + " 0 0\n";
    write("proc/stat", text + "intr 1 2 3\n");
  }
  void set_process(int pid, const State& state) {
    using std::to_string;
    const std::string kib = to_string(state.anonymous_mib << 10) + " kB\n";
    write("proc/" + to_string(pid) + "/stat", "1 (a) b) S 1 1 1 0 0 0 0 0 0 0 " +
                                                  to_string(state.user_ticks) + " 0 0 0 20 0 1 0 " +
                                                  to_string(state.start_ticks) + " 0 0\n");
    write("proc/" + to_string(pid) + "/status", "VmHWM:\t" + kib + "VmRSS:\t" + kib + "RssAnon:\t" +
                                                    kib + "Cpus_allowed_list:\t" + state.cores +
                                                    '\n');
  }
  void set_thread(int pid, int tid, std::int64_t cpu_ms, std::int64_t delay_ms) {
    using std::to_string;
    write("proc/" + to_string(pid) + "/task/" + to_string(tid) + "/schedstat",
          to_string(cpu_ms * ms) + ' ' + to_string(delay_ms * ms) + " 1\n");
  }

  trace::SourceId watch_process(int pid, bool is_forked = false) {
    set_process(pid, {});
    set_thread(pid, pid, 0, 0);
    const trace::SourceId source = builder.catalog().sources.add({.pid = pid});
    const trace::ThreadId thread = builder.catalog().threads.add({.source = source, .pid = pid});
    watch.add({.process = {.pid = pid, .is_forked = is_forked},
               .source = source,
               .thread = [thread] { return thread; }});
    return source;
  }
  void poll_after(std::int64_t elapsed_ms) { watch.poll(now_ns += elapsed_ms * ms); }

  // The first of these calls ends the recording.
  std::vector<trace::CounterSample> samples_of(Counter counter, trace::SourceId source = {}) {
    if (!model) {
      for (std::size_t at = 0; at < builder.catalog().sources.size(); ++at)
        watch.remove(static_cast<trace::SourceId>(at));
      model = std::move(builder).finish();
    }
    std::vector<trace::CounterSample> samples;
    for (const trace::CounterSample& sample : model->ranks.at(0).counters) {
      if (model->catalog[sample.name] == facts_of(counter).name &&
          model->catalog.source_of(sample) == source)
        samples.push_back(sample);
    }
    return samples;
  }
  std::vector<double> values_of(Counter counter, trace::SourceId source = {}) {
    std::vector<double> values;
    for (const trace::CounterSample& sample : samples_of(counter, source))
      values.push_back(sample.value);
    return values;
  }

  test::TemporaryFolder folder;
  trace::ModelBuilder builder;
  std::vector<std::string> told;
  MachineWatch watch{builder,
                     {.tell_omission = [this](std::string_view text) { told.emplace_back(text); },
                      .root = folder / "",
                      .nvml_library = NVML_DOUBLE,
                      .parts_of_a_core = 0}};
  std::int64_t now_ns = 0;
  std::optional<trace::Model> model;
};

}  // namespace stepscope::machine
