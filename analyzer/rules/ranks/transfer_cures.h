// The ways to wait less for collectives, each in the words of the code that makes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/evidence/traffic/transfer_edit.h"
#include "analyzer/report.h"

namespace stepscope::analyzer {

struct TransferCure {
  TransferEdit edit;
  std::string_view cause;
  std::string observation;  // What shows the cause, in a sentence. May be empty.
  std::string fix;
  std::string assumption;
  std::optional<Doubt> doubt;
  // On a CPU a transfer needs a core, so some of it shows however well the job is written.
  bool is_last_resort = false;
  std::vector<const Transfer*> subjects;  // Those that it is about.
};

// Those that apply of the cures that do away with collectives which the job does not need.
std::vector<TransferCure> find_needless_transfers(const Transfers& transfers,
                                                  const RankReport& figures);

// For the collectives that the job needs, and of those for the kind that is most exposed.
TransferCure shorten_transfers(const Transfers& transfers);

// The time of it that communication is to blame for. A pipeline's waits and repeated reductions
// have their own rules.
std::int64_t blamed_ns(const Transfer& transfer, std::int64_t stage_transfer_ns);

// True if the trace does not tell how much memory is free.
bool has_room_for(const RankReport& figures, std::int64_t bytes);
// "each rank keeps the whole weights, 1.2 GiB."
std::string what_each_rank_keeps(std::string_view what, std::int64_t bytes);

}  // namespace stepscope::analyzer
