#include "tests/rig/libraries/exchange.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>

#include "tests/rig/libraries/refusal.h"

namespace stepscope::rig {

// Rounds alternate between two slots: no rank can be two rounds ahead of another.
struct Exchange::Mailbox {
  struct Slot {
    std::uint64_t signature;
    std::byte data[capacity_bytes];
  };

  std::atomic<std::uint64_t> round;
  std::atomic<pid_t> process;
  std::atomic<bool> has_left;
  Slot slots[2];
};

Exchange::Exchange(const char* path, int rank, int size, int device) : rank_{rank}, size_{size} {
  // The file is sparse, so it takes only the room that is written.
  const std::size_t bytes = size * sizeof(Mailbox);
  const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
  require(file >= 0, ncclSystemError, "the unique id is not valid");
  void* memory = posix_fallocate(file, bytes - 1, 1) == 0
                     ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  close(file);
  require(memory != MAP_FAILED, ncclSystemError, "the ranks' file cannot be mapped");
  mailboxes_ = static_cast<Mailbox*>(memory);
  try {
    meet(device);
  } catch (const Refusal<ncclResult_t>&) {
    unlink(path);
    leave();
    throw;
  }
  unlink(path);
}

Exchange::~Exchange() { leave(); }

void Exchange::meet(int device) {
  require(mailboxes_[rank_].process.exchange(getpid()) == 0, ncclInvalidUsage,
          "two processes have the same rank");
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::size_t gpu = std::hash<std::string>{}(visible ? visible : "") + device;
  post(size_, std::as_bytes(std::span{&gpu, 1}));
  while (!have_all_posted()) std::this_thread::sleep_for(std::chrono::milliseconds{1});
  for (int one = 0; one < size_; ++one) {
    for (int other = 0; other < one; ++other) {
      require(std::memcmp(data_of(one), data_of(other), sizeof gpu) != 0, ncclInvalidUsage,
              "two ranks have the same GPU");
    }
  }
}

void Exchange::leave() {
  mailboxes_[rank_].has_left = true;
  munmap(mailboxes_, size_ * sizeof(Mailbox));
}

void Exchange::post(std::uint64_t signature, std::span<const std::byte> data) {
  Mailbox::Slot& slot = mailboxes_[rank_].slots[++round_ % 2];
  slot.signature = signature;
  std::ranges::copy(data, slot.data);
  mailboxes_[rank_].round = round_;
  deadline_ = std::chrono::steady_clock::now() + std::chrono::minutes{1};
}

bool Exchange::have_all_posted() const {
  const std::uint64_t signature = mailboxes_[rank_].slots[round_ % 2].signature;
  return std::all_of(mailboxes_, mailboxes_ + size_, [&](const Mailbox& peer) {
    // Read first: a peer may post and then leave.
    const bool is_gone = peer.has_left || (peer.process != 0 && kill(peer.process, 0) != 0);
    if (peer.round < round_) {
      require(!is_gone, ncclRemoteError, "a rank has left");
      require(std::chrono::steady_clock::now() < deadline_, ncclSystemError,
              "a rank has not come; on the rig it does so only when it waits for its stream");
      return false;
    }
    require(peer.slots[round_ % 2].signature == signature, ncclInvalidUsage,
            "the ranks differ in their collective, count, type or root");
    return true;
  });
}

const std::byte* Exchange::data_of(int rank) const {
  return mailboxes_[rank].slots[round_ % 2].data;
}

}  // namespace stepscope::rig
