#include "trace/merge/attempts.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <ranges>
#include <set>

#include "trace/model/ending.h"
#include "trace/model/kinship.h"
#include "trace/model/standstill.h"

namespace stepscope::trace {
namespace {

// An attempt is passed over if it has fewer steps, and an earlier one several times as many.
constexpr std::int64_t few_steps = 5;
constexpr std::int64_t several_times = 4;

std::size_t choose_by_steps(std::span<const std::int64_t> steps) {
  std::size_t chosen = 0;
  std::int64_t most = 0;
  for (std::size_t at = 0; at < steps.size(); ++at) {
    if (steps[at] >= few_steps || several_times * steps[at] >= most) chosen = at;
    most = std::max(most, steps[at]);
  }
  return chosen;
}

std::int64_t rank_in_its_attempt(const Source& source) {
  const auto attempt = other_attempt_of(source);
  return attempt ? attempt->rank : source.rank;
}

// Each profiler that a process starts counts its steps from 0.
bool are_of_one_process(const Catalog& catalog, const Part& one, const Part& other) {
  const auto pid_of = [&](const Part& part) {
    const auto& spans = part.events->spans;
    return spans.empty() ? absent : catalog.threads[spans.back().thread].pid;
  };
  return pid_of(one) != absent && pid_of(one) == pid_of(other) &&
         one.source->host == other.source->host;
}

}  // namespace

void Attempts::add(const Source& source) {
  const std::string recording{recording_of(source)};
  const std::int64_t rank = rank_in_its_attempt(source);
  if (recording.empty() || rank == absent || assists(source)) return;
  const Ending ending = read_ending(source);
  // One that only prepares the data, say, is no attempt at training.
  if (ending.steps == 0 && !has_joined(source) && ended_well(source)) return;
  const auto standstill = read_standstill(source);
  // The exit status of a launcher's child is not always known.
  const bool has_failed = ending.failure && ending.failure->exit_status != 0;
  const Life life{.recording = recording,
                  .host = source.host,
                  .rank = rank,
                  .world_size = source.world_size,
                  .start_ns = source.clock_base_ns,
                  .end_ns = source.clock_base_ns + ending.end_ns,
                  .steps = ending.steps,
                  .ended_well = ended_well(source),
                  .was_cut_short = has_failed || ending.was_asked_to_end,
                  .stands_still = standstill && !standstill->resumed_ns};
  if (lives_.try_emplace({recording, life.start_ns, source.pid}, life).second) judged_.reset();
}

bool Attempts::follows(const Life& earlier, const Life& later) {
  const bool is_distributed = earlier.world_size > 1 || later.world_size > 1;
  if (earlier.host != later.host && is_distributed) return true;
  // A script that trains several models in turn has not failed at any.
  if (earlier.recording == later.recording && earlier.ended_well && !is_distributed) return false;
  // An end is seen a little late.
  const std::int64_t shorter_ns =
      std::min(earlier.end_ns - earlier.start_ns, later.end_ns - later.start_ns);
  return earlier.end_ns - later.start_ns <= shorter_ns / 2;
}

void Attempts::number(std::vector<Life*>& of_rank) {
  std::ranges::stable_sort(of_rank, {}, &Life::start_ns);
  const Life* latest = nullptr;  // To end.
  for (Life* life : of_rank) {
    life->attempt = latest == nullptr ? 0 : latest->attempt + follows(*latest, *life);
    if (latest == nullptr || life->attempt > latest->attempt || life->end_ns > latest->end_ns)
      latest = life;
  }
}

bool Attempts::has_only_repeats(std::span<Life* const> of_rank) {
  const Life& last = *of_rank.back();
  return std::ranges::all_of(of_rank, [&](const Life* life) {
    const bool is_in_its_place =
        life->world_size == last.world_size && (life->host == last.host || last.world_size <= 1);
    return life->attempt == last.attempt ||
           (life->ended_well && !life->was_cut_short && is_in_its_place);
  });
}

void Attempts::choose() {
  // A shell's source has no end. It is no attempt of its own beside the programs that it starts.
  const auto is_shell = [](const Life& life) {
    return life.end_ns == life.start_ns && life.steps == 0 && life.world_size <= 1;
  };
  std::set<std::string> with_programs;
  for (const Life& life : lives_ | std::views::values) {
    if (!is_shell(life)) with_programs.insert(life.recording);
  }
  std::erase_if(lives_, [&](const auto& entry) {
    return is_shell(entry.second) && with_programs.contains(entry.second.recording);
  });

  std::map<std::int64_t, std::vector<Life*>> by_rank;
  for (Life& life : lives_ | std::views::values) by_rank[life.rank].push_back(&life);
  count_ = 0;
  std::span<Life*> fullest;
  std::map<std::string_view, std::span<Life*>> fullest_by_host;
  for (std::vector<Life*>& lives : by_rank | std::views::values) {
    number(lives);
    if (lives.back()->attempt >= count_) fullest = lives;
    count_ = fullest.back()->attempt + 1;
  }
  const auto is_in_all = [&](const auto& lives) { return lives.back()->attempt + 1 == count_; };
  if (std::ranges::all_of(by_rank | std::views::values, [&](const auto& lives) {
        return is_in_all(lives) && has_only_repeats(lives);
      })) {
    count_ = 1;
    judged_ = 0;
    return;
  }
  for (std::vector<Life*>& lives : by_rank | std::views::values | std::views::filter(is_in_all))
    fullest_by_host.try_emplace(lives.back()->host, lives);
  for (std::vector<Life*>& lives : by_rank | std::views::values) {
    if (is_in_all(lives)) continue;
    for (Life* life : lives) {
      const auto distance = [&](const Life* other) {
        return std::tuple{other->world_size != life->world_size,
                          other->recording != life->recording,
                          std::abs(other->start_ns - life->start_ns)};
      };
      const auto nearby = fullest_by_host.try_emplace(life->host, fullest).first->second;
      life->attempt = std::ranges::min(nearby, {}, distance)->attempt;
    }
  }

  std::vector<std::int64_t> steps(count_);
  for (const Life& life : lives_ | std::views::values) {
    // A hang must be told, however early it comes.
    const bool must_be_told = life.stands_still && life.attempt + 1 == count_;
    steps[life.attempt] = std::max({steps[life.attempt], life.steps, must_be_told ? few_steps : 0});
  }
  judged_ = choose_by_steps(steps);
}

std::size_t Attempts::judged() {
  if (!judged_) choose();
  return judged_.value_or(0);
}

bool Attempts::are_several() {
  judged();
  return count_ > 1;
}

// Any other process goes with the latest of its recording that had begun by its end.
std::optional<std::size_t> Attempts::attempt_of(const Source& source) {
  if (!are_several()) return std::nullopt;
  const std::string recording{recording_of(source)};
  const auto own = lives_.find({recording, source.clock_base_ns, source.pid});
  if (own != lives_.end()) return own->second.attempt;
  // A worker may outlive its rank. A shell's source has no end, and lasts as long as the recording.
  std::int64_t time_ns = source.clock_base_ns;
  if (!assists(source)) {
    const std::int64_t end_ns = read_ending(source).end_ns;
    time_ns = end_ns > 0 ? time_ns + end_ns : std::numeric_limits<std::int64_t>::max();
  }
  auto next = lives_.upper_bound({recording, time_ns, 0});
  if (next != lives_.begin() && std::prev(next)->second.recording == recording) --next;
  if (next == lives_.end() || next->second.recording != recording) return std::nullopt;
  return next->second.attempt;
}

void Attempts::settle(Source& source) {
  const auto attempt = attempt_of(source);
  if (attempt) note_attempt(source, *attempt, judged());
}

void drop_other_attempts(const Catalog& catalog, std::vector<Part>& parts) {
  std::map<std::int64_t, std::vector<Part*>> by_rank;
  for (Part& part : parts) {
    const bool is_profilers = recording_of(*part.source).empty() && part.source->pid == absent;
    if (is_profilers && part.source->world_size > 1 && !part.is_companion() &&
        !part.events->steps.empty()) {
      by_rank[part.source->rank].push_back(&part);
    }
  }
  for (std::vector<Part*>& of_rank : by_rank | std::views::values) {
    std::ranges::stable_sort(of_rank, {}, &Part::start_ns);
    std::vector<std::size_t> attempts;
    std::vector<std::int64_t> steps;
    std::int64_t last_number = 0;
    const Part* previous = nullptr;
    for (const Part* part : of_rank) {
      const auto [first, last] = std::ranges::minmax(part->events->steps, {}, &Step::number);
      if (previous == nullptr || (first.number <= last_number && !previous->overlaps(*part) &&
                                  !are_of_one_process(catalog, *previous, *part))) {
        steps.push_back(0);
      }
      steps.back() += std::ssize(part->events->steps);
      attempts.push_back(steps.size() - 1);
      last_number = last.number;
      previous = part;
    }
    const std::size_t judged = choose_by_steps(steps);
    for (std::size_t at = 0; at < of_rank.size(); ++at)
      note_attempt(*of_rank[at]->source, attempts[at], judged);
  }
  std::erase_if(parts, [](const Part& part) {
    if (has_rank(*part.source)) return false;
    *part.events = {};
    return true;
  });
}

}  // namespace stepscope::trace
