#include "analyzer/hang/words.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <ranges>

#include "analyzer/ranks/rank_names.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

using Direction = trace::LoggedCollective::Direction;
using Doing = Hang::Doing;
using Kind = Hang::Kind;

constexpr std::size_t most_told = 4;  // Sides, or suspects in different places.

constexpr std::string_view even_out_steps =
    "Give every rank the same number of steps, as DistributedSampler does, and let all ranks "
    "decide together when to stop.";

std::string capitalized(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

// "rank 3 waits", "ranks 0-7 wait"
std::string they(const RankSet& ranks, std::string_view one, std::string_view several) {
  return fmt::format("{} {}", name_ranks(ranks), ranks.size() == 1 ? one : several);
}

std::string at(std::string_view location) {
  return location.empty() ? "" : " at " + short_location(location);
}

std::string name_group(const trace::ProcessGroup& group) {
  if (group.description.empty()) return "group " + group.name;
  return fmt::format("group {} ({})", group.name, group.description);
}

std::string name_in_full(const Hang::Collective& collective) {
  const trace::LoggedCollective& call = collective.call;
  std::string text = name_call(call);
  if (call.direction == Direction::all && call.sequence != trace::absent)
    text += fmt::format(" number {}", call.sequence);
  if (!collective.group.name.empty()) text += " of " + name_group(collective.group);
  return text + at(collective.location);
}

std::string_view verb_for(Doing doing, bool is_one) {
  switch (doing) {
    case Doing::holding_gil: return is_one ? "holds the GIL" : "hold the GIL";
    case Doing::running: return is_one ? "is busy in native code" : "are busy in native code";
    case Doing::sleeping: return is_one ? "sleeps or is blocked" : "sleep or are blocked";
    case Doing::using_storage: return is_one ? "waits for storage" : "wait for storage";
    case Doing::waiting_for_batch: return is_one ? "waits for a batch" : "wait for a batch";
    case Doing::stopped: return is_one ? "is stopped" : "are stopped";
    case Doing::exited: return is_one ? "has exited" : "have exited";
    default: return is_one ? "stands still" : "stand still";
  }
}

std::string where_it_is(const Hang::Stack& stack, bool is_only_rank) {
  const std::string ranks = is_only_rank ? "the loop" : name_ranks(stack.ranks);
  const bool is_one = stack.ranks.size() == 1;
  if (stack.is_of_last_call)
    return fmt::format("The last collective of {} was called{}.", ranks, at(stack.location));
  if (stack.doing == Doing::unknown && stack.location.empty()) return {};
  std::string subject = ranks;
  if (stack.is_of_loader_worker) {
    subject += is_one ? " waits for a loader worker, which" : " wait for a loader worker, which";
  } else if (!stack.thread.empty()) {
    subject += fmt::format(" {} for thread {}, which", is_one ? "waits" : "wait", stack.thread);
  }
  std::string text =
      fmt::format("{} {}{}", capitalized(subject),
                  verb_for(stack.doing, is_one || subject != ranks), at(stack.location));
  if (!stack.function.empty()) text += ", in " + stack.function;
  if (stack.doing == Doing::exited && stack.exit_status)
    text += fmt::format(" with status {}", *stack.exit_status);
  return text + '.';
}

std::string fix_for(const Hang::Stack& stack, const Hang& hang) {
  if (stack.doing == Doing::stopped)
    return "A signal or a debugger has stopped that process. Let it go on with kill -CONT, or "
           "detach the debugger.";
  if (stack.is_of_loader_worker)
    return "Make the data set's code at that line return or raise, with a timeout on what it reads "
           "or locks. DataLoader(timeout=...) turns such a wait into an error.";
  switch (stack.doing) {
    case Doing::exited:
      return stack.exit_status.value_or(0) == 0
                 ? std::string{even_out_steps}
                 : "Mend the error that ended that rank; the others only wait for it.";
    case Doing::waiting_for_batch:
      return "No loader worker is making a batch, so one has died or a batch was lost on its way. "
             "Run with num_workers=0 to see the error.";
    case Doing::holding_gil:
      return "End the loop or the native call at that line. No other Python thread of that process "
             "runs while it holds the GIL.";
    case Doing::using_storage:
      return "Check the disk or the network mount that this line uses, and copy the files to a "
             "local disk if it stalls.";
    case Doing::sleeping:
      return hang.kind != Kind::alone
                 ? "Remove the wait at that line or give it a timeout. Every rank must reach the "
                   "same collectives, so a branch or an early exit must be taken by all or by none."
                 : "Remove the wait at that line, or give it a timeout.";
    default: break;
  }
  if (stack.location.empty() || stack.is_of_last_call) {
    const bool was_watched = hang.duration_ns.has_value();
    return fmt::format(
        "Look for an error in the log of {}, and for an Xid error of the GPU in dmesg.{}",
        name_ranks(stack.ranks),
        was_watched
            ? ""
            : " Under stepscope record, the verdict also has the line where a rank stands.");
  }
  return "Find out why the call at that line does not return. If it waits for the GPU, look for an "
         "Xid error in dmesg.";
}

void tell_wait(const Hang& hang, HangWords& words) {
  if (!hang.collective) {
    if (!hang.waiting.empty())
      words.sentences.push_back(capitalized(they(hang.waiting, "waits", "wait")) +
                                " for other ranks.");
    return;
  }
  const Hang::Collective& collective = *hang.collective;
  words.sentences.push_back(fmt::format("{} in {}.",
                                        capitalized(they(collective.callers, "waits", "wait")),
                                        name_in_full(collective)));
  if (const std::int64_t more = hang.waiting.size() - collective.callers.size(); more > 0)
    words.sentences.push_back(more == 1 ? "1 more rank waits in another call."
                                        : format_count(more) + " more ranks wait in other calls.");
}

void tell_suspects(const Hang& hang, HangWords& words) {
  const bool is_only_rank = hang.kind == Kind::alone && hang.stacks.size() == 1 &&
                            hang.stacks.front().ranks == RankSet{{0}};
  for (const Hang::Stack& stack : hang.stacks | std::views::take(most_told)) {
    if (stack.is_suspect) words.sentences.push_back(where_it_is(stack, is_only_rank));
  }
  if (hang.stacks.empty() || !hang.stacks.front().is_suspect) return;
  const Hang::Stack& first = hang.stacks.front();
  words.rank = first.ranks.at(0);
  words.location = first.location;
  words.fix = fix_for(first, hang);
  if (hang.kind != Kind::alone) return;
  words.title =
      is_only_rank ? "the loop stands still" : they(hang.suspects, "stands", "stand") + " still";
  if (first.is_of_loader_worker) words.title = "a loader worker is stuck";
}

void tell_sides(const Hang& hang, HangWords& words) {
  const bool is_cycle = hang.kind == Kind::cycle;
  if (!is_cycle) {
    const Hang::Collective& any = hang.sides.front();
    words.sentences.push_back(fmt::format("The ranks of {} disagree on collective number {}.",
                                          name_group(any.group), any.call.sequence));
  }
  for (const Hang::Collective& side : hang.sides | std::views::take(most_told)) {
    const std::string inputs = side.call.inputs.empty() ? "" : " of " + side.call.inputs;
    words.sentences.push_back(capitalized(
        is_cycle ? fmt::format("{} in {}.", they(side.callers, "waits", "wait"), name_in_full(side))
                 : fmt::format("{} {}{}{}.", they(side.callers, "calls", "call"),
                               name_call(side.call), inputs, at(side.location))));
  }
  const Hang::Collective& first = hang.sides.front();
  words.rank = first.callers.at(0);
  words.location = first.location;
  const auto is_pair = [](const auto& side) { return side.call.direction != Direction::all; };
  if (is_cycle && std::ranges::count_if(hang.sides, is_pair) == 1) {
    const Hang::Collective& pair = *std::ranges::find_if(hang.sides, is_pair);
    words.rank = hang.suspects.at(0);
    words.title = fmt::format("rank {} never answers the {} of {}", pair.call.peer, pair.call.name,
                              name_ranks(pair.callers));
    words.fix = is_pair(first) ? "Remove that call, or give it its other half on the peer."
                               : "That call was answered before. Look for a branch in which the "
                                 "peer skips its half, or calls a collective first.";
    if (is_pair(first))
      words.title = fmt::format("{} in a {} that is never answered",
                                they(pair.callers, "waits", "wait"), name_call(pair.call));
  } else if (is_cycle) {
    words.title = "ranks wait for each other in a circle";
    words.fix = first.call.direction == Direction::all
                    ? "Make all ranks call these collectives in the same order, whichever groups "
                      "they are in."
                    : "Let one side send while the other receives, or post both at once with "
                      "batch_isend_irecv.";
  } else if (first.call.name == hang.sides.back().call.name) {
    words.title = fmt::format("ranks call {} with different sizes", first.call.name);
    words.fix =
        "Give the tensor the same size and type on every rank. If these are different calls, one "
        "side has skipped or added a collective.";
  } else {
    words.title =
        fmt::format("{} {} where {} {}", they(first.callers, "calls", "call"), first.call.name,
                    they(hang.sides.back().callers, "calls", "call"), hang.sides.back().call.name);
    words.fix =
        "Make every rank call the same collectives in the same order. Look for a branch, a skipped "
        "batch or an early end of the loop that only some ranks take.";
  }
}

void tell_early_leavers(const Hang& hang, HangWords& words) {
  const auto is_still_in_loop = [](const Hang::Stack& stack) {
    return !stack.is_suspect && !stack.has_left_loop;
  };
  if (hang.stacks.empty() || std::ranges::none_of(hang.stacks, is_still_in_loop)) return;
  const Hang::Stack& first = hang.stacks.front();
  if (!first.is_suspect || !first.has_left_loop) return;
  words.sentences.push_back(capitalized(they(first.ranks, "has", "have")) +
                            " left the training loop, and the others have not.");
  words.fix = even_out_steps;
}

void tell_unrecorded(const Hang& hang, HangWords& words) {
  if (hang.unrecorded.empty()) return;
  const bool is_one = hang.unrecorded.size() == 1;
  words.sentences.push_back(fmt::format("No record shows where {}, so {} may be waited for{}.",
                                        they(hang.unrecorded, "is", "are"), is_one ? "it" : "they",
                                        hang.kind == Kind::unrecorded ? "" : " too"));
}

}  // namespace

std::string name_call(const trace::LoggedCollective& call) {
  std::string name = call.name.empty() ? "a collective" : call.name;
  if (call.direction == Direction::all || call.peer == trace::absent) return name;
  return fmt::format("{} {} rank {}", name, call.direction == Direction::send ? "to" : "from",
                     call.peer);
}

std::string short_location(std::string_view location) {
  return std::string{location.substr(location.rfind('/') + 1)};
}

HangWords words_for(const Hang& hang) {
  HangWords words{.rank = hang.suspects.at(0)};
  const std::string call = hang.collective ? name_call(hang.collective->call) : "a collective";
  const bool is_pair = hang.collective && hang.collective->call.direction != Direction::all;
  if (hang.sides.empty()) tell_wait(hang, words);
  switch (hang.kind) {
    case Kind::mismatch:
    case Kind::cycle: tell_sides(hang, words); break;
    case Kind::absent:
      words.title =
          is_pair ? they(hang.suspects, "keeps", "keep") + " the others waiting"
                  : fmt::format("{} {}", they(hang.suspects, "never joins", "never join"), call);
      [[fallthrough]];
    case Kind::alone: tell_suspects(hang, words); break;
    case Kind::unrecorded:
      words.title = hang.suspects.empty()
                        ? "it may wait for ranks that have no record"
                        : fmt::format("it waits for {}, of which there is no record",
                                      name_ranks(hang.suspects));
      words.fix =
          "Look at the log and the machine of each rank that has no record, which may have died, "
          "and give all ranks' files together.";
      break;
    case Kind::unfinished:
      words.title = fmt::format("{} not finish {}", they(hang.suspects, "does", "do"), call);
      words.sentences.push_back(
          fmt::format("{} issued it too, but the work there is behind that of the others.",
                      capitalized(name_ranks(hang.suspects))));
      words.fix =
          "Check the GPU of that rank for a kernel that never ends or an Xid error in dmesg, and "
          "then its link.";
      break;
    case Kind::stalled:
      words.title = fmt::format("every rank is in {}, and it does not end", call);
      words.sentences.emplace_back("No rank is behind the others, so none is blamed.");
      words.fix =
          "Check the network and the GPUs: look for Xid errors in dmesg, and run again with "
          "NCCL_DEBUG=INFO to see which link fails.";
      if (hang.collective) words.location = hang.collective->location;
      break;
  }
  tell_early_leavers(hang, words);
  tell_unrecorded(hang, words);
  if (hang.duration_ns) {
    words.sentences.push_back(
        fmt::format("No step had ended for {}{}.", format_duration(*hang.duration_ns),
                    hang.last_step ? fmt::format(", since step {}", *hang.last_step) : ""));
  }
  std::erase(words.sentences, "");
  words.title = "The job hangs: " + words.title;
  return words;
}

}  // namespace stepscope::analyzer
