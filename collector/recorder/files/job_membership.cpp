#include "collector/recorder/files/job_membership.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>
#include <set>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "collector/probe/spool/launcher.h"
#include "collector/recorder/files/trace_file.h"
#include "collector/recorder/spool/host.h"
#include "collector/recorder/spool/spool_folder.h"

namespace stepscope::recorder {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr const char* claim_prefix = ".stepscope-";
constexpr const char* claim_extension = ".job";
// A job that is started again just after a kill must not take the dead for its peers.
constexpr trace::Claim::Patience patience{.in_all = 5s, .is_renewed = true};

// Eight digits of FNV-1a, which is the same on every host.
std::string digest_of(std::string_view text) {
  std::uint32_t hash = 2'166'136'261;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 16'777'619;
  std::string digits;
  for (int shift = 28; shift >= 0; shift -= 4) digits += "0123456789abcdef"[hash >> shift & 15];
  return digits;
}

std::string random_digits() { return digest_of(std::to_string(std::random_device{}())); }

std::string values_of(std::initializer_list<const char*> variables) {
  std::string text;
  for (const char* variable : variables) {
    if (const char* value = std::getenv(variable)) text += value;
    text += '\n';
  }
  return text;
}

// Processes that differ in this cannot be one job.
std::string describe_launch() {
  // A script may start each node as a step of its own.
  const bool is_one_step = spool::count_from_environment("SLURM_STEP_NUM_TASKS") > 1 &&
                           std::getenv("PMIX_NAMESPACE") == nullptr;
  return values_of({"SLURM_JOB_ID", "SLURM_RESTART_COUNT", "PBS_JOBID", "LSB_JOBID",
                    "PMIX_NAMESPACE", "TORCHELASTIC_RUN_ID"}) +
         (is_one_step ? values_of({"SLURM_STEP_ID"}) : "");
}

// Where the ranks meet. It tells apart the jobs that run at one time.
std::string describe_rendezvous(std::span<const std::string> command) {
  constexpr std::array<std::string_view, 4> options{"--rdzv-id", "--rdzv-endpoint", "--master-port",
                                                    "--main-process-port"};
  std::string text = values_of({"MASTER_PORT", "TORCHELASTIC_RESTART_COUNT"});
  for (std::size_t at = 0; at < command.size(); ++at) {
    std::string name{before(command[at], "=")};
    std::ranges::replace(name, '_', '-');
    if (std::ranges::count(options, name) == 0) continue;
    const std::string_view value =
        after(command[at], "=").value_or(command[std::min(at + 1, command.size() - 1)]);
    // The first node may call itself by another name than the others do.
    text.append(value.substr(value.rfind(':') + 1)) += '\n';
  }
  return text;
}

// A rank's shell may have put its number into the name.
std::string describe_name(std::string_view output) {
  std::string name = fs::path{output}.filename();
  const std::int64_t world_size = spool::placement_from_environment().world_size;
  if (world_size > 1) std::erase_if(name, [](char each) { return each >= '0' && each <= '9'; });
  return name + '\n' + std::to_string(world_size);
}

// The prefix, a job's digest and a topic. A partial output file has the prefix too.
bool is_of_board(const fs::path& file) {
  const std::string stem = file.stem();
  const std::string_view digits = after(stem, claim_prefix).value_or("");
  return file.has_extension() && file.extension() != claim_extension &&
         digits.size() == digest_of("").size() &&
         digits.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string plain_host_name() {
  std::string name{before(host_name(), ".")};
  std::erase_if(name, [](unsigned char each) { return std::isalnum(each) == 0 && each != '-'; });
  return name;
}

}  // namespace

JobMembership::JobMembership(std::string_view output, std::span<const std::string> command,
                             std::string_view block)
    : trace_{expand_trace_name(output)},
      mark_{.launch = digest_of(describe_launch()), .recorder = random_digits()} {
  std::error_code error;
  // Of several that make it at once, all but one may be told that it exists.
  if (output.ends_with('/')) fs::create_directories(trace_, error);
  std::error_code unknown;
  const bool is_folder = fs::is_directory(trace_, unknown);
  if (error && !is_folder) throw Error{trace_, "cannot make this folder: " + error.message()};

  const std::string key = mark_.launch + describe_rendezvous(command) +
                          describe_name(is_folder ? "" : output) + std::string{block};
  claim_path_ = (is_folder ? fs::absolute(trace_) : fs::absolute(trace_).parent_path()) /
                (claim_prefix + digest_of(key) + claim_extension);
  join();
  mark_.job = first_.empty() ? mark_.recorder : digest_of(first_);
  // Containers may have equal host names and equal pids.
  if (is_folder) trace_ /= mark_.job + '.' + plain_host_name() + '.' + mark_.recorder + ".sqlite";
  if (is_first()) remove_dead_job_claims_beside(trace_);
}

void JobMembership::join() try {
  // Each further round follows a first recorder that has yet to sign, or has just left.
  for (int round = 0; round < 20; ++round) {
    claim_ = trace::Claim::take(claim_path_, patience);
    first_ = trace::Claim::holder_of(claim_path_);
    if (claim_ || !first_.empty()) return;
    std::this_thread::sleep_for(50ms);
  }
} catch (const std::system_error&) {
  first_.clear();  // The folder cannot be written, and the trace's own file will say so.
}

void JobMembership::keep_up(trace::Catalog& catalog) {
  if (claim_) claim_->renew();
  // The time of a file is that of its server, which all hosts have in common.
  if (mark_.start_ns == 0) {
    std::error_code unknown;
    const auto time = fs::last_write_time(claim_path_.parent_path(), unknown);
    mark_.start_ns = std::chrono::file_clock::to_sys(time).time_since_epoch() / 1ns;
  }
  if (catalog.sources.size() == 0) return;
  note_mark(*catalog.sources.begin(), mark_);
  const std::optional<JobPart> part = part_of({catalog.sources.begin(), catalog.sources.end()});
  has_peers_ = part && !part->has_all_ranks();
}

std::string JobMembership::notice() const {
  return trace::Claim::holder_of(claim_path_) == first_ ? trace::Claim::notice_in(claim_path_) : "";
}

void remove_dead_job_claims_beside(const fs::path& trace) {
  std::vector<fs::path> files = files_in(fs::absolute(trace).parent_path());
  std::erase_if(files, [](const fs::path& file) {
    return !file.filename().native().starts_with(claim_prefix);
  });
  std::set<std::string> living;
  for (const fs::path& file : files) {
    if (file.extension() != claim_extension) continue;
    const std::string holder = trace::Claim::holder_of(file);
    // One that is not signed may be on its way to be taken.
    if (holder.empty() || trace::Claim::may_be_held(file)) {
      living.insert(claim_prefix + digest_of(holder));
    } else {
      unlink(file.c_str());
    }
  }
  for (const fs::path& file : files) {
    if (is_of_board(file) && !living.contains(file.stem())) unlink(file.c_str());
  }
}

}  // namespace stepscope::recorder
