#include "engine/memory/allocator.h"

#include <stepscope/probe.hpp>

#include <algorithm>
#include <string>
#include <utility>

#include "engine/core/errors.h"
#include "engine/gpu/loading.h"
#include "engine/gpu/segment_pool.h"
#include "engine/gpu/streams.h"

namespace stepscope::engine {
namespace {

static_assert(static_cast<int>(MemoryRole::parameter) == STEPSCOPE_CATEGORY_PARAMETER &&
              static_cast<int>(MemoryRole::unknown) == STEPSCOPE_CATEGORY_UNKNOWN);

stepscope_category category_of(MemoryRole role) { return static_cast<stepscope_category>(role); }

stepscope_device id_of(Device device) {
  return device.is_cpu() ? STEPSCOPE_DEVICE_CPU : device.index();
}

}  // namespace

Allocator::Allocator(Device device, std::unique_ptr<Pool> pool)
    : device_{device}, pool_{std::move(pool)} {
  if (device.is_meta()) return;
  stepscope_add_allocator([](void* self) { static_cast<Allocator*>(self)->take_census(); }, this);
  const auto visit = [](void* self, int wants_blocks) {
    auto& allocator = *static_cast<Allocator*>(self);
    const std::scoped_lock lock{allocator.mutex_};
    stepscope_tally_report(allocator.tally_);
    if (wants_blocks != 0) allocator.list_counted_blocks();
  };
  tally_ = stepscope_add_tally(id_of(device), visit, this);
}

void Allocator::allocate(Block& block, std::int64_t bytes, MemoryRole role, Paging paging) {
  block.paging = paging;
  block.role = role;
  block.bytes = bytes;
  if (bytes == 0 || device_.is_meta()) return;
  const std::scoped_lock lock{mutex_};
  Pool& pool = pool_for(paging);
  if (!pool.take(block)) {
    release_caches();
    if (!pool.take(block)) throw_out_of_memory(bytes);
  }
  update_reserved();
  block.next = live_;
  if (live_) live_->previous = &block;
  live_ = &block;

  bytes_with(role) += bytes;
  allocated_ += bytes;
  block.is_counted =
      is_recording() && stepscope_tally_allocate(tally_, bytes, category_of(role)) != 0;
  if (block.is_counted) {
    ++counted_blocks_;
  } else if (is_recording()) {
    stepscope_allocate(id_of(device_), block.data, bytes, category_of(role));
  }
}

void Allocator::change_role(Block& block, MemoryRole role) {
  const std::scoped_lock lock{mutex_};
  const MemoryRole old_role = block.role.exchange(role);
  if (old_role == role || !block.data) return;
  bytes_with(old_role) -= block.bytes;
  bytes_with(role) += block.bytes;
  if (block.is_counted) {
    stepscope_tally_recategorize(tally_, block.bytes, category_of(old_role), category_of(role));
  } else if (is_recording()) {
    stepscope_tally_report(tally_);
    stepscope_recategorize(id_of(device_), block.data, category_of(role));
  }
}

void Allocator::note_use(Block& block, gpu::Queue queue) {
  // A capture runs nothing. The graph notes its uses when it is launched.
  if (gpu::is_this_thread_capturing()) return;
  const std::scoped_lock lock{mutex_};
  if (std::ranges::count(block.other_users, queue) == 0) block.other_users.push_back(queue);
}

bool Allocator::is_used_by_other_streams(const Block& block) const {
  return !block.other_users.empty() || block.home != gpu::current_queue(device_);
}

void Allocator::free(Block& block) noexcept {
  if (!block.data) return;
  const std::scoped_lock lock{mutex_};
  if (block.is_counted) {
    --counted_blocks_;
    stepscope_tally_free(tally_, block.bytes, category_of(block.role));
  } else if (is_recording()) {
    stepscope_tally_report(tally_);
    stepscope_free(id_of(device_), block.data);
  }
  (block.previous ? block.previous->next : live_) = block.next;
  if (block.next) block.next->previous = block.previous;
  bytes_with(block.role) -= block.bytes;
  allocated_ -= block.bytes;
  (block.paging == Paging::pinned ? pinned_pool_ : pool_)->give_back(block);
}

void Allocator::empty_cache() {
  if (device_.is_meta()) return;
  const std::scoped_lock lock{mutex_};
  release_caches();
}

std::int64_t Allocator::allocated_bytes(std::optional<MemoryRole> role) const {
  const std::scoped_lock lock{mutex_};
  return role ? by_role_[static_cast<std::size_t>(*role)] : allocated_;
}

std::int64_t Allocator::reserved_bytes() const {
  const std::scoped_lock lock{mutex_};
  return reserved_;
}

Pool& Allocator::pool_for(Paging paging) {
  if (paging == Paging::ordinary) return *pool_;
  if (!pinned_pool_) {
    pinned_pool_ = std::make_unique<gpu::SegmentPool>(gpu::SegmentPool::Kind::pinned,
                                                      gpu::first_device_in_use().value());
  }
  return *pinned_pool_;
}

void Allocator::release_caches() {
  pool_->release_cache();
  if (pinned_pool_) pinned_pool_->release_cache();
  update_reserved();
}

void Allocator::update_reserved() {
  const std::int64_t now =
      pool_->reserved_bytes() + (pinned_pool_ ? pinned_pool_->reserved_bytes() : 0);
  if (std::exchange(reserved_, now) != now && is_recording()) {
    stepscope_tally_report(tally_);
    stepscope_reserved(id_of(device_), reserved_);
  }
}

void Allocator::throw_out_of_memory(std::int64_t requested_bytes) {
  constexpr std::array names{"parameter",  "optimizer_state", "input",           "temporary",
                             "activation", "gradient",        "autograd_detail", "unknown"};
  std::string held;
  for (std::size_t role = 0; role < by_role_.size(); ++role) {
    if (by_role_[role] == 0) continue;
    held += std::string{held.empty() ? ": " : ", "} + names[role] + ' ' +
            std::to_string(by_role_[role]);
  }
  list_counted_blocks();
  stepscope_out_of_memory(id_of(device_), requested_bytes);
  reject<std::runtime_error>(
      "{} is out of memory: asked for {} bytes with {} reserved and {} in use{}", device_,
      requested_bytes, reserved_, allocated_, held);
}

void Allocator::take_census() const {
  const std::scoped_lock lock{mutex_};
  for (const Block* block = live_; block; block = block->next) {
    if (block->is_counted) continue;
    stepscope_live_block(id_of(device_), block->data, block->bytes, category_of(block->role));
  }
  stepscope_census_done(id_of(device_), reserved_);
}

// The newest blocks come first, so the model's own are not visited.
void Allocator::list_counted_blocks() {
  stepscope_tally_clear(tally_);
  for (Block* block = live_; counted_blocks_ > 0; block = block->next) {
    if (!std::exchange(block->is_counted, false)) continue;
    --counted_blocks_;
    stepscope_tally_list(tally_, block->data, block->bytes, category_of(block->role));
  }
}

}  // namespace stepscope::engine
