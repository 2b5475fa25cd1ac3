#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <thread>

#include "engine/distributed/launcher.h"
#include "engine/distributed/transport.h"

namespace stepscope::distributed {
namespace {

using namespace std::chrono_literals;

void check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw std::runtime_error{std::string{call} + ": " + text.data()};
}

// A processor that several ranks of this machine may use counts for a part.
int processor_share(MPI_Comm machine) {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::array<int, CPU_SETSIZE> users{};
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) users[cpu] = CPU_ISSET(cpu, &allowed);

  check(MPI_Allreduce(MPI_IN_PLACE, users.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, machine),
        "MPI_Allreduce");

  double share = 1e-6;  // So that rounding cannot make three thirds less than one.
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) share += 1.0 / users[cpu];
  }
  return std::max(static_cast<int>(share), 1);
}

// MPI counts in an int, so a large tensor goes in pieces.
template <class Send>
void in_pieces(std::span<std::byte> rest, Send send) {
  constexpr std::size_t piece_bytes = std::size_t{1} << 30;
  while (!rest.empty()) {
    const std::size_t bytes = std::min(rest.size(), piece_bytes);
    send(rest.data(), static_cast<int>(bytes));
    rest = rest.subspan(bytes);
  }
}

class MpiTransport final : public Transport {
 public:
  MpiTransport() {
    start();
    // A communicator of our own keeps our messages apart from the program's.
    check(MPI_Comm_dup(MPI_COMM_WORLD, &world_), "MPI_Comm_dup");
    MPI_Comm_set_errhandler(world_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(world_, &placement_.rank);
    MPI_Comm_size(world_, &placement_.world_size);
    if (launched_ranks() > placement_.world_size) {
      throw std::runtime_error{"init: the launcher started " + std::to_string(launched_ranks()) +
                               " ranks, but MPI finds " + std::to_string(placement_.world_size) +
                               "; use Open MPI's mpirun"};
    }
    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(world_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine),
          "MPI_Comm_split_type");
    check(MPI_Comm_rank(machine, &placement_.local_rank), "MPI_Comm_rank");
    placement_.threads = processor_share(machine);
    check(MPI_Comm_free(&machine), "MPI_Comm_free");
  }

  Placement placement() const override { return placement_; }

  // NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know that MPI_Test completes.
  bool meet(std::span<const std::byte> mine, std::span<std::byte> all,
            const std::function<bool()>& keep_waiting) override {
    std::ranges::copy(mine, all.subspan(placement_.rank * mine.size()).begin());
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, all.data(), static_cast<int>(mine.size()),
                         MPI_BYTE, world_, &request),
          "MPI_Iallgather");
    // MPI_Wait would spin, on a processor that the backward pass needs. Naps grow with the wait, so
    // they add little to it.
    const auto start = std::chrono::steady_clock::now();
    while (!is_done(request)) {
      if (!keep_waiting()) return false;
      const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
      std::this_thread::sleep_for(std::clamp<std::chrono::nanoseconds>(waited / 32, 20us, 2ms));
    }
    return true;
  }
  // NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

  void all_reduce(std::span<std::byte> data, DType dtype, ReduceOp op) override {
    MPI_Datatype type = dtype == DType::f32 ? MPI_FLOAT : MPI_INT64_T;
    MPI_Op operation = MPI_SUM;
    if (op != ReduceOp::sum) operation = op == ReduceOp::min ? MPI_MIN : MPI_MAX;
    in_pieces(data, [&](std::byte* piece, int bytes) {
      const int count = bytes / static_cast<int>(size_of(dtype));
      check(MPI_Allreduce(MPI_IN_PLACE, piece, count, type, operation, world_), "MPI_Allreduce");
    });
  }

  void broadcast(std::span<std::byte> data, int root) override {
    in_pieces(data, [&](std::byte* piece, int bytes) {
      check(MPI_Bcast(piece, bytes, MPI_BYTE, root, world_), "MPI_Bcast");
    });
  }

  void leave() override { MPI_Finalize(); }

 private:
  static void start() {
    int is_started = 0;
    MPI_Initialized(&is_started);
    if (is_started != 0) {
      throw std::runtime_error{"init: MPI is started already; leave that to init"};
    }
    int granted = 0;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &granted), "MPI_Init_thread");
  }

  // Each test moves a collective on by one round at most.
  static bool is_done(MPI_Request& request) {
    int done = 0;
    for (int round = 0; round < 16 && done == 0; ++round) {
      check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    }
    return done != 0;
  }

  MPI_Comm world_ = MPI_COMM_NULL;
  Placement placement_;
};

}  // namespace

Transport* stepscope_mpi_transport_2() { return new MpiTransport; }

}  // namespace stepscope::distributed
