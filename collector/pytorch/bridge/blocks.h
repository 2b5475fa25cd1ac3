// The live blocks of every device, and what each is for. PyTorch allocates first and shows the
// purpose later, so a block starts with the category of its operator and is corrected.
#pragma once

#include <stepscope/probe.h>

#include <cstdint>

namespace stepscope::bridge {

struct Address {
  stepscope_device device = STEPSCOPE_DEVICE_CPU;
  const void* pointer = nullptr;
};

// Only smaller blocks wait in the backlog.
constexpr std::int64_t least_large_bytes = 1 << 20;

// For a Call.
std::uint64_t next_call_number();

void start_counting_blocks();

// Fetches what note_allocation will read, while the allocator does its own work.
void expect_allocation() noexcept;

// What an allocator reports. None of these throws, and no pointer is null.
void note_allocation(Address address, std::int64_t bytes) noexcept;
void note_scratch(Address address, std::int64_t bytes) noexcept;  // However long it is kept.
void note_free(Address address, bool may_be_large) noexcept;
void note_reserved_change(stepscope_device device, std::int64_t bytes) noexcept;
void note_out_of_memory(stepscope_device device, std::int64_t requested_bytes) noexcept;

// `unknown` also for a block that is not known.
stepscope_category category_at(Address address);
// Does nothing to a block that is known to be something more specific. False if it is not known.
bool learn_category(Address address, stepscope_category category);

// A block that was allocated while nothing recorded, and whose allocator will report its end.
void add_earlier(Address address, std::int64_t bytes, stepscope_category category);

// Memory that no allocator reports, such as a mapped file or what a worker has shared.
void add_foreign(Address address, std::int64_t bytes, stepscope_category category);
void remove_foreign(Address address);

}  // namespace stepscope::bridge
