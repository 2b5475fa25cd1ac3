#pragma once

#include <sys/types.h>

#include <filesystem>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collector/machine/machine_watch.h"
#include "collector/recorder/decode/process_recorder.h"
#include "collector/recorder/hang/hang_watch.h"
#include "collector/recorder/launch/family.h"
#include "collector/recorder/launch/process_watch.h"
#include "collector/recorder/launch/stack_recorder.h"
#include "collector/recorder/spool/spool_file.h"
#include "collector/recorder/spool/spool_folder.h"
#include "collector/sampler/sampler.h"
#include "trace/model/sink.h"

namespace stepscope::recorder {

// Records every process that puts a spool into a folder, each as a source of its own.
class JobRecorder {
 public:
  struct Sampling {
    int rate_hz = 0;
    std::function<void(std::size_t)> see_new_stack;  // With its size.
  };

  // Where the job's Pythons announce themselves to the sampler.
  static std::filesystem::path pythons_folder(const SpoolFolder& folder) {
    return folder.path() / "pythons";
  }

  // `command` is the process that the others descend from. `hangs` may be null.
  JobRecorder(trace::Sink& sink, const SpoolFolder& folder, const spool::Identity& command,
              JobSettings settings, const Sampling& sampling, HangWatch* hangs);

  // Opens new spools, drains all, and finishes those whose process is gone.
  void poll();
  // Before and after each commit, as for a ProcessRecorder.
  void prepare_commit(std::vector<trace::Span>& open_spans);
  void release();
  bool holds_much() const;
  void keep_names(trace::CatalogRenewal& renewal);
  // Call it once the command has ended.
  void finish(std::optional<int> wait_status);

  bool found_probe() const { return found_probe_; }
  bool has_samples() const { return stacks_.has_samples(); }

 private:
  // The source of a Python that has been sampled, in a job that had no other.
  struct EarlySource {
    trace::SourceId id;
    pid_t pid;
    spool::ClockPair start;
  };

  struct Member {
    // It takes the early source if that is its process's.
    Member(trace::Sink& sink, const std::filesystem::path& spool_path, const JobSettings& settings,
           std::optional<EarlySource>& early);

    std::filesystem::path path;
    SpoolFile file;
    ProcessWatch watch;
    ProcessRecorder recorder;
  };

  static ProcessRecorder start_recorder(trace::Sink& sink, SpoolFile& file,
                                        const JobSettings& settings,
                                        std::optional<EarlySource>& early);
  StackRecorder::Owner add_early_source(pid_t pid);
  void tell_sampling_problem(std::string_view problem);
  void note_sampling_problem();
  void take_samples();
  void finish_samples();
  void introduce_pythons();
  void open_new_spools();
  void watch_machine_of(Member& member);
  bool has_begun_earlier(const Member& member) const;
  void await_stragglers();
  void note_removal_of_folder();
  void retire(Member& member);
  ProcessWatch::Fate fate_of(const Member& member) const;
  static std::string cause_of_death(Member& member, const ProcessWatch::Fate& fate,
                                    bool was_in_span);
  trace::Source& command_source();

  trace::Sink* sink_;
  const SpoolFolder* folder_;
  spool::Identity command_;
  JobSettings settings_;
  HangWatch* hangs_;
  std::optional<int> command_status_;
  std::optional<trace::SourceId> command_source_;
  std::list<Member> members_;
  std::list<Member> retired_;  // Their spools stay until the trace has what was in them.
  WindowsByRank windows_by_rank_;
  std::optional<EarlySource> early_source_;
  Family family_{sink_->catalog(), command_};
  StackRecorder stacks_;
  machine::MachineWatch machine_{*sink_, {settings_.tell_omission}};
  std::optional<sampler::Sampler> sampler_;
  std::string sampling_problem_;
  bool is_problem_noted_ = false;
  bool found_probe_ = false;
  bool death_is_recorded_ = false;
};

}  // namespace stepscope::recorder
