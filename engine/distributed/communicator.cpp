#include "engine/distributed/communicator.h"

#include <fmt/format.h>
#include <stepscope/collectives.h>
#include <stepscope/probe.hpp>

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "engine/core/probe_dtype.h"
#include "engine/distributed/gpu_link.h"
#include "engine/gpu/loading.h"
#include "engine/gpu/streams.h"

namespace stepscope::distributed {
namespace {

namespace gpu = engine::gpu;
using Seconds = std::chrono::duration<double>;

constexpr std::size_t description_bytes = 256;

std::string_view name_of(Collective::Kind kind) {
  constexpr std::string_view names[] = {"all_reduce", "broadcast", "barrier"};
  return names[static_cast<int>(kind)];
}

// The engine has one group.
constexpr const char* group_name = "0";

stepscope_collective facts_of(const Collective& collective, const Placement& placement) {
  const Tensor& tensor = collective.tensor;
  const std::int64_t elements = tensor.defined() ? tensor.numel() : 0;
  return {.site = site_of(name_of(collective.kind), STEPSCOPE_KIND_MARK),
          .group = group_name,
          .sequence = collective.number,
          .input_elements = elements,
          .output_elements = elements,
          .dtype = tensor.defined() ? engine::probe_dtype(tensor.dtype()) : STEPSCOPE_DTYPE_UNKNOWN,
          .group_size = placement.world_size,
          .place = placement.rank,
          .peer_place = -1,
          .peer_rank = -1};
}

// Nothing tells when a GPU is done with one.
void log(const Collective& collective, const Placement& placement, stepscope_progress progress) {
  const stepscope_collective facts = facts_of(collective, placement);
  stepscope_log_collective(&facts,
                           collective.tensor_is_ready ? STEPSCOPE_PROGRESS_UNKNOWN : progress);
}

}  // namespace

Communicator::Communicator(Connect connect) : owner_{getpid()} {
  std::packaged_task<void()> join_job{[this, connect] {
    transport_ = connect();
    placement_ = transport_->placement();
    hashes_.resize(placement_.world_size);
  }};
  std::future<void> joined = join_job.get_future();
  thread_ = std::thread{[this, first_task = std::move(join_job)]() mutable {
    first_task();
    serve();
  }};
  try {
    joined.get();
  } catch (...) {
    close(false);
    throw;
  }
  stepscope_describe_process(fmt::format("group {}", group_name).c_str(),
                             fmt::format("0-{}\ndata_parallel", placement_.world_size - 1).c_str());
  close_at_exit();
}

Communicator::~Communicator() = default;

std::future<void> Communicator::start(Collective collective) {
  if (collective.tensor.defined() && collective.tensor.device().is_cuda()) {
    collective.description += " on a GPU";
    collective.tensor_is_ready = gpu::naming_errors(name_of(collective.kind), [&] {
      return gpu::mark(gpu::current_queue(collective.tensor.device()));
    });
  }
  std::promise<void> done;
  std::future<void> result = done.get_future();
  {
    const std::scoped_lock lock{mutex_};
    if (is_closing_) {
      throw std::runtime_error{
          fmt::format("{}: this rank has left the job", name_of(collective.kind))};
    }
    // The ranks agree on every collective, so they count alike.
    collective.number = ++started_;
    log(collective, placement_, STEPSCOPE_PROGRESS_QUEUED);
    queue_.emplace_back(std::move(collective), std::move(done));
  }
  changed_.notify_one();
  return result;
}

void Communicator::wait_for(std::span<std::future<void>> results) {
  static const stepscope_site site =
      site_of("wait_for_collectives", STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_COLLECTIVE_WAIT);
  const Scope span{site};
  for (std::future<void>& result : results) result.get();

  const std::scoped_lock lock{mutex_};
  if (!gpu_queue_.is_on_gpu()) return;
  gpu::naming_errors("wait_for_collectives", [&] {
    gpu::wait_for(gpu::current_queue(Device::cuda(gpu_queue_.device)), gpu_queue_);
  });
}

// Unlike atexit, this is told the exit status. A rank that fails must not wait for the others.
void Communicator::close_at_exit() {
  on_exit(
      [](int status, void* joined) {
        auto& self = *static_cast<Communicator*>(joined);
        if (getpid() == self.owner_ && self.thread_.joinable()) self.close(status == 0);
      },
      this);
}

void Communicator::close(bool has_succeeded) {
  has_failed_ = !has_succeeded;
  {
    const std::scoped_lock lock{mutex_};
    is_closing_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Communicator::serve() {
  stepscope_name_thread("communication");
  while (true) {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return is_closing_ || !queue_.empty(); });
    if (queue_.empty()) break;
    auto [collective, done] = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();

    if (first_error_.empty()) {
      try {
        run(collective);
      } catch (const std::exception& error) {
        first_error_ = error.what();
      }
    }
    collective.tensor = {};
    if (first_error_.empty()) {
      done.set_value();
    } else {
      const std::string message = fmt::format("{}: {}", name_of(collective.kind), first_error_);
      done.set_exception(std::make_exception_ptr(std::runtime_error{message}));
    }
  }
  if (!has_failed_) leave();
  gpu_link_ = nullptr;
}

void Communicator::run(const Collective& collective) {
  const Tensor& tensor = collective.tensor;
  const Scope span{
      site_of(name_of(collective.kind), STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_COLLECTIVE)};
  const stepscope_collective facts = facts_of(collective, placement_);
  stepscope_label_collective(&facts);
  log(collective, placement_, STEPSCOPE_PROGRESS_STARTED);

  agree_on(collective.description, timeout_);
  is_in_step_ = false;
  if (collective.tensor_is_ready) {
    gpu_link(tensor.device()).start(collective);
  } else if (collective.kind == Collective::Kind::all_reduce) {
    transport_->all_reduce(tensor.mutable_bytes(), tensor.dtype(), collective.op);
  } else if (collective.kind == Collective::Kind::broadcast) {
    transport_->broadcast(tensor.mutable_bytes(), collective.root);
  }
  is_in_step_ = true;
  log(collective, placement_, STEPSCOPE_PROGRESS_DONE);
}

GpuLink& Communicator::gpu_link(Device device) {
  if (gpu_link_) return *gpu_link_;
  gpu_link_ = std::make_unique<GpuLink>(*transport_, device);
  // Handlers run in reverse, so only one that is added now runs while CUDA and NCCL are still
  // there.
  close_at_exit();
  const std::scoped_lock lock{mutex_};
  gpu_queue_ = gpu_link_->queue();
  return *gpu_link_;
}

// Only hashes are sent, unless they differ.
void Communicator::agree_on(const std::string& description, Seconds timeout) {
  const auto start = std::chrono::steady_clock::now();
  const auto meet = [&](auto mine, auto all) {
    is_in_step_ = false;
    is_in_step_ = transport_->meet(std::as_bytes(mine), std::as_writable_bytes(all), [&] {
      return !has_failed_ && std::chrono::steady_clock::now() - start < timeout;
    });
    if (is_in_step_) return;
    throw std::runtime_error{fmt::format("rank {} waited {} s for the others at {}",
                                         placement_.rank, timeout.count(), description)};
  };

  const std::size_t hash = std::hash<std::string>{}(description);
  meet(std::span{&hash, 1}, std::span{hashes_});
  const auto odd = std::ranges::find_if(hashes_, [&](auto other) { return other != hashes_[0]; });
  if (odd == hashes_.end()) return;

  std::string padded = description.substr(0, description_bytes - 1);
  padded.resize(description_bytes);
  descriptions_.resize(hashes_.size() * description_bytes);
  meet(std::span{padded}, std::span{descriptions_});
  const std::size_t odd_rank = odd - hashes_.begin();
  throw std::runtime_error{fmt::format("the ranks disagree: rank 0 is at {}, but rank {} is at {}",
                                       descriptions_.c_str(), odd_rank,
                                       &descriptions_[odd_rank * description_bytes])};
}

void Communicator::leave() {
  try {
    if (gpu_link_ && first_error_.empty()) gpu_link_->finish();
    // With no limit, since one rank may go on alone for long, to evaluate the model or save it.
    if (first_error_.empty()) agree_on("the end of its program", Seconds::max());
  } catch (const std::exception& error) {
    first_error_ = error.what();  // The ranks that wanted a collective report it.
  }
  if (is_in_step_) transport_->leave();
}

}  // namespace stepscope::distributed
