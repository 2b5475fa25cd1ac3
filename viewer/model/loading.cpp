#include "viewer/model/loading.h"

#include <malloc.h>

#include "inputs/job.h"
#include "viewer/model/large_job.h"

namespace stepscope::viewer {
namespace {

struct Cancelled : std::exception {};

// Left to itself, glibc comes to keep freed arrays of up to 32 MB, for each thread.
void give_freed_arrays_back() {
  [[maybe_unused]] static const bool is_set =
      mallopt(M_MMAP_THRESHOLD, 4 << 20) == 1 && mallopt(M_TRIM_THRESHOLD, 4 << 20) == 1;
}

// One line for the window, however many files a folder holds.
class Notes {
 public:
  inputs::Observer observer(Progress progress) {
    return {
        .progress = std::move(progress),
        .on_skip =
            [this](const std::filesystem::path& path, const std::string& why) {
              if (skipped_.empty()) first_reason_ = why;
              skipped_.push_back(path);
            },
        .on_leftover = [this](const std::filesystem::path& spools) { spools_.push_back(spools); }};
  }

  std::string text() const {
    std::string text;
    if (!spools_.empty())
      text = "Read on in " + inputs::title_of(spools_) + ", which a killed recorder has left. ";
    if (skipped_.empty()) return text;
    return text + "Skipped " + inputs::title_of(skipped_) +
           (skipped_.size() == 1 ? ": " + first_reason_ : "") + '.';
  }

 private:
  Paths skipped_;
  std::string first_reason_;
  Paths spools_;
};

}  // namespace

Loading::Loading(Paths inputs, Wanted wanted, std::filesystem::path baseline)
    : inputs_{std::move(inputs)},
      wanted_{std::move(wanted)},
      baseline_{std::move(baseline)},
      result_{std::async(std::launch::async, &Loading::load, this)} {}

Loading::Result Loading::load() try {
  give_freed_arrays_back();
  const auto stage = [this](double from, double to) {
    return [=, this](double done) {
      if (is_cancelled_) throw Cancelled{};
      progress_ = from + done * (to - from);
    };
  };
  Result result;
  Notes notes;
  constexpr auto sample = trace::Selection::Extent::sample;
  if (!baseline_.empty()) {
    const inputs::Job baseline{{baseline_}, notes.observer(stage(0, 0))};
    result.baseline = std::make_shared<Baseline>(
        baseline.title(), baseline.read_run({.with_timelines = false}, sample));
  }
  const inputs::Job job{inputs_, notes.observer(stage(0, reading_share))};
  std::shared_ptr<const LargeJob> large = wanted_.analyzed;
  if (!large && job.has_more_ranks_than(LargeJob::most_ranks_of_a_small_one))
    large = std::make_shared<const LargeJob>(job);
  const trace::Selection selection{.extent = sample, .focus = wanted_.step};
  trace::Model model =
      large ? large->read(wanted_.ranks, selection, stage(reading_share, reading_share))
            : job.read(selection);
  result.note = notes.text();
  const Progress analyzing = stage(reading_share, 1);
  analyzing(0);
  result.document =
      std::make_unique<Document>(job.title(), std::move(model), analyzing, std::move(large));
  return result;
} catch (const Cancelled&) {
  return {};
} catch (const std::bad_alloc&) {
  return {.error = inputs::title_of(inputs_) + ": there is not enough memory to open it"};
} catch (const std::exception& error) {
  return {.error = error.what()};
}

}  // namespace stepscope::viewer
