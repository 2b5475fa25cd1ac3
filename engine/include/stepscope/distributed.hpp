// Training in several processes. Link stepscope::distributed, and start the program with mpirun.
#pragma once

#include <stepscope/nn/module.hpp>
#include <stepscope/tensor.hpp>

#include <chrono>
#include <cstdint>
#include <memory>
#include <utility>

namespace stepscope::distributed {

class Communicator;
class Reducer;

enum class ReduceOp : std::uint8_t { sum, mean, min, max };

// The processes of a job. Every rank must make the same calls in the same order. If they do not, or
// if one never arrives, the call throws std::runtime_error, and so does every later one.
class ProcessGroup {
 public:
  int rank() const;
  int world_size() const;
  // Its place among the ranks of its machine.
  int local_rank() const;
  // The GPU with that number, counted round if there are fewer. Throws if there is none.
  Device local_gpu() const;
  // This rank's share of the processors that it may run on: a count for set_num_threads.
  int threads_per_rank() const;

  // These change `tensor` in place, outside autograd, and return when it has the result.
  // On a GPU they return sooner: what the current stream is given next waits for the result.
  void all_reduce(const Tensor& tensor, ReduceOp op = ReduceOp::sum) const;
  void broadcast(const Tensor& tensor, int root = 0) const;
  void barrier() const;

  // How long a collective waits for the other ranks. At first it is 30 minutes.
  void set_timeout(std::chrono::duration<double> timeout) const;

 private:
  friend ProcessGroup init();
  friend class DataParallel;
  explicit ProcessGroup(Communicator* communicator) : communicator_{communicator} {}

  Communicator* communicator_;  // Null in a world of one.
};

// Joins the job on the first call, and leaves it when the process exits. With no launcher this
// process is a world of one: MPI is never started, and collectives change nothing.
ProcessGroup init();

struct DataParallelOptions {
  // Gradients are sent as soon as this many bytes of them are ready.
  std::int64_t bucket_bytes = std::int64_t{4} << 20;
};

// While one lives, each backward pass through the model ends with its gradients averaged over the
// ranks. Call the model as ever.
class DataParallel {
 public:
  // While one lives, gradients only add up on this rank. The next pass after it averages the sums.
  class [[nodiscard]] NoSync {
   public:
    ~NoSync() { *is_syncing_ = was_syncing_; }
    NoSync(const NoSync&) = delete;
    NoSync& operator=(const NoSync&) = delete;

   private:
    friend class DataParallel;
    explicit NoSync(bool& is_syncing)
        : is_syncing_{&is_syncing}, was_syncing_{std::exchange(is_syncing, false)} {}

    bool* is_syncing_;
    bool was_syncing_;
  };

  // Calls broadcast_state. The model must outlive this.
  explicit DataParallel(nn::ModuleBase& model, ProcessGroup group = init(),
                        DataParallelOptions options = {});
  ~DataParallel();
  DataParallel(const DataParallel&) = delete;
  DataParallel& operator=(const DataParallel&) = delete;

  // Gives every rank the parameters and buffers of rank 0. Throws if the models differ in form.
  void broadcast_state() const;

  NoSync no_sync() { return NoSync{is_syncing_}; }

 private:
  nn::ModuleBase* model_;
  Communicator* communicator_;
  bool is_syncing_ = true;
  std::unique_ptr<Reducer> reducer_;
};

}  // namespace stepscope::distributed
