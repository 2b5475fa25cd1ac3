#include "collector/cupti/flush_thread.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <exception>
#include <thread>

#include "collector/cupti/spool_output.h"
#include "collector/probe/spool/gpu_keys.h"
#include "collector/probe/spool/quiet_thread.h"

namespace stepscope::cupti {
namespace {

using namespace std::chrono_literals;
using spool::GpuKind;

constexpr auto round_interval = 25ms;
// CUPTI's own periodic flush hands over only full buffers, which a killed job would never get.
constexpr std::uint64_t rounds_per_flush = 8;
constexpr auto longest_wait_for_gpu = 1s;
constexpr auto longest_wait_for_flush_thread = 10s;

}  // namespace

FlushThread::FlushThread(Session& session) : session_{&session} {
  spool::start_without_signals<std::thread>([this] { run(); }).detach();
}

void FlushThread::wake() {
  devices_are_due_ = true;
  const std::scoped_lock lock{mutex_};
  is_awake_ = true;
  changed_.notify_all();
}

void FlushThread::rest() {
  const std::scoped_lock lock{mutex_};
  is_awake_ = false;
}

void FlushThread::collect_all(bool is_last) {
  std::unique_lock lock{mutex_};
  if (is_ending_ || !is_awake_) return;
  is_ending_ = is_last;
  const std::uint64_t request = ++requests_;
  changed_.notify_all();
  if (changed_.wait_for(lock, longest_wait_for_flush_thread, [&] { return answers_ >= request; }))
    return;
  lock.unlock();
  report_problem("CUPTI did not hand over its last records in time");
}

void FlushThread::run() {
  pthread_setname_np(pthread_self(), "stepscope-gpu");
  ActivityDecoder decoder{session_->api(), static_cast<std::uint32_t>(syscall(SYS_gettid))};
  const auto is_asked = [&] { return requests_ > answers_; };
  std::unique_lock lock{mutex_};
  while (!is_ending_ || is_asked()) {
    changed_.wait_for(lock, round_interval, is_asked);
    changed_.wait(lock, [&] { return is_awake_ || is_asked(); });
    const std::uint64_t request = requests_;
    const bool was_asked = is_asked();
    lock.unlock();
    try {
      make_round(decoder, was_asked);
    } catch (const std::exception& error) {
      // Once, and not at every round.
      if (was_asked || !has_failed_) report_problem(error.what());
      has_failed_ = true;
    }
    lock.lock();
    answers_ = request;
    if (was_asked) changed_.notify_all();
  }
}

void FlushThread::make_round(ActivityDecoder& decoder, bool is_asked) {
  if (devices_are_due_) describe_devices();
  // First too, so that what has arrived is kept even if the flush fails.
  decode_filled(decoder);
  if (is_asked) {
    flush_everything();
  } else if (++rounds_ % rounds_per_flush == 0) {
    flush(0);
  } else {
    return;
  }
  decode_filled(decoder);

  std::size_t dropped = 0;
  const Api& api = session_->api();
  api.check(api.dropped_records(nullptr, 0, &dropped), "cuptiActivityGetNumDroppedRecords");
  if (dropped > 0) write({.kind = GpuKind::dropped}, std::uint64_t{dropped});
}

void FlushThread::flush(std::uint32_t flags) {
  session_->api().check(session_->api().flush_all(flags), "cuptiActivityFlushAll");
}

// It waits for running work by flushing again. Synchronizing the device instead would ruin a graph
// that the program is capturing, and might never return.
void FlushThread::flush_everything() {
  const BufferPool& pool = session_->pool();
  const std::uint64_t loans = pool.loans();
  const auto deadline = std::chrono::steady_clock::now() + longest_wait_for_gpu;
  const auto awaits_work = [&] { return pool.oldest_loan_with_records().value_or(loans) < loans; };
  for (flush(0); awaits_work() && std::chrono::steady_clock::now() < deadline; flush(0)) {
    std::this_thread::sleep_for(2ms);
  }
  const auto withheld = pool.oldest_loan_with_records();
  flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  // CUPTI gives its buffers to whoever registered last, and torch.profiler does not subscribe
  // first.
  if (withheld && withheld == pool.oldest_loan_with_records()) {
    report_problem("another profiler took over CUPTI's buffers");
  }
}

void FlushThread::decode_filled(ActivityDecoder& decoder) {
  BufferPool& pool = session_->pool();
  while (const auto records = pool.next_filled()) {
    const bool is_whole = decoder.decode(*records, session_->time_map());
    pool.recycle(records->data());
    if (!is_whole) write({.kind = GpuKind::dropped}, std::uint64_t{1});
  }
  has_seen_graph_ = decoder.has_seen_graph();
}

void FlushThread::describe_devices() {
  // CUPTI asks for a buffer once the program uses CUDA, and the driver can tell nothing before.
  if (devices_.empty() && (has_seen_step_ || session_->pool().loans() > 0))
    devices_ = list_devices();
  if (devices_.empty()) return;
  devices_are_due_ = false;
  for (std::uint32_t index = 0; index < devices_.size(); ++index) {
    write({.kind = GpuKind::device, .name = site_named(devices_[index].name), .device = index},
          devices_[index].detail);
    if (const std::string& uuid = devices_[index].uuid; !uuid.empty())
      stepscope_describe_process((spool::gpu_uuid_key + std::to_string(index)).c_str(),
                                 uuid.c_str());
  }
}

}  // namespace stepscope::cupti
