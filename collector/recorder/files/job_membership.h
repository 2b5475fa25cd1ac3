// How recorders that share only a folder find out that they record one job.
//
// What their launcher tells all of them alike, and the name that they were given, make the name of
// a claim in that folder. The first to start takes the claim and holds it until its command ends.
// Each recorder's mark is made from the signature that it finds there. So the same line, run again,
// gets another mark, and no clock is compared. A recorder that starts after the first has ended
// gets a mark of its own, and job_traces.h says when a reader joins such pieces.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "collector/recorder/files/job_traces.h"
#include "trace/store/claim.h"

namespace stepscope::recorder {

class JobMembership {
 public:
  // `output` is what `record -o` was given. If it ends in a slash, that folder is made, or else
  // Error is thrown. `block` tells apart the recordings that a process makes under one name, since
  // one rank may begin its second while another still ends its first.
  JobMembership(std::string_view output, std::span<const std::string> command,
                std::string_view block = {});

  // The file that `output` names, or a name of our own in the folder that it names.
  const std::filesystem::path& trace() const { return trace_; }
  // The same for all recorders of the job, and fit for a file's name.
  const std::string& job() const { return mark_.job; }

  // Call it at each poll. It marks the trace as soon as that has a source.
  void keep_up(trace::Catalog& catalog);
  // Call it once the command has ended: whoever starts later belongs to another run.
  void leave() { claim_.reset(); }

  // Whether the processes that we record have peers that others record.
  bool has_peers() const { return has_peers_; }
  // The first recorder can leave one short line for the others.
  bool is_first() const { return claim_ != nullptr; }
  void post(std::string_view notice) const { claim_->post(notice); }
  // Empty if there is none, or the first has left.
  std::string notice() const;

 private:
  void join();

  std::filesystem::path trace_;
  std::filesystem::path claim_path_;
  std::unique_ptr<trace::Claim> claim_;
  std::string first_;  // Its signature.
  JobMark mark_;
  bool has_peers_ = false;
};

// Removes the claims that first recorders have left beside that trace when they were killed, and
// the boards (hang/job_board.h) of jobs that have no claim any more.
void remove_dead_job_claims_beside(const std::filesystem::path& trace);

}  // namespace stepscope::recorder
