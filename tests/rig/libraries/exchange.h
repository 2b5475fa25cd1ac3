// Lets the ranks of a job on this machine show each other their data, through a mapped file.
#pragma once

#include <nccl.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>

namespace stepscope::rig {

// Its functions throw Refusal<ncclResult_t>. None waits for more than a minute.
class Exchange {
 public:
  static constexpr std::size_t capacity_bytes = std::size_t{256} << 20;

  // Returns when all ranks have come.
  Exchange(const char* path, int rank, int size, int device);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  int rank() const { return rank_; }
  int size() const { return size_; }

  // Starts the next round. All ranks must give it the same signature.
  void post(std::uint64_t signature, std::span<const std::byte> data);
  bool have_all_posted() const;
  // What a rank posted in this round.
  const std::byte* data_of(int rank) const;

 private:
  struct Mailbox;

  void meet(int device);
  void leave();

  int rank_;
  int size_;
  Mailbox* mailboxes_ = nullptr;
  std::uint64_t round_ = 0;
  std::chrono::steady_clock::time_point deadline_;
};

}  // namespace stepscope::rig
