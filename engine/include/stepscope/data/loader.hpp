#pragma once

#include <stepscope/data/dataset.hpp>

#include <concepts>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <source_location>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

namespace stepscope::data {

struct LoaderOptions {
  std::int64_t batch_size = 1;
  bool shuffle = false;
  // Each epoch's order, and each example's random numbers, follow from it. If unset, it is drawn
  // from the default generator.
  std::optional<std::uint64_t> seed{};
  // Leaves out an epoch's last batch if it is not full.
  bool drop_last = false;
  // Applied to each example before it is stacked.
  std::function<Example(Example)> transform{};

  // Threads that make batches ahead of the loop, and so call the dataset at the same time. With
  // none, the loop's own thread makes each batch when it asks for it.
  int workers = 0;
  // No more than `workers * prefetch_factor` batches are under way or waiting.
  int prefetch_factor = 2;
  // Locks each batch's pages in RAM, where a device can copy from them directly.
  bool pin_memory = false;
  // If false, batches come as they finish, so that a slow one holds up no other.
  bool in_order = true;

  // This process gets part `rank` of each batch of `world_size * batch_size` examples. If the last
  // one does not divide evenly, examples from the epoch's start fill it up. Shuffling needs a seed.
  int rank = 0;
  int world_size = 1;
};

// A dataset or a transform threw. std::rethrow_if_nested gives its exception.
class LoaderError : public std::runtime_error {
 public:
  LoaderError(std::vector<std::int64_t> indices, std::string_view cause);
  // The example at fault, or all of the batch if they were fetched together.
  const std::vector<std::int64_t>& indices() const { return indices_; }

 private:
  std::vector<std::int64_t> indices_;
};

struct LoaderState;
class BatchSource;

// A number of batches, for a range-based for loop. It tells the probe when each is asked for and
// when the loop is done with it. Workers last as long as the loop.
class Batches {
 public:
  class Iterator {
   public:
    Iterator(std::shared_ptr<LoaderState> loader, std::int64_t count);
    ~Iterator();
    Iterator(const Iterator&) = delete;
    Iterator& operator=(const Iterator&) = delete;

    const Batch& operator*() const { return *batch_; }
    const Batch* operator->() const { return &*batch_; }
    Iterator& operator++();
    bool operator==(std::default_sentinel_t) const { return !batch_.has_value(); }

   private:
    void finish_batch();

    std::unique_ptr<BatchSource> source_;
    std::optional<Batch> batch_;
  };

  Batches(std::shared_ptr<LoaderState> loader, std::int64_t count)
      : loader_{std::move(loader)}, count_{count} {}
  Iterator begin() const { return {loader_, count_}; }
  static std::default_sentinel_t end() { return {}; }

 private:
  std::shared_ptr<LoaderState> loader_;
  std::int64_t count_;
};

// Cuts a dataset into batches. Each loop over it is the next epoch.
class Loader {
 public:
  // The dataset must outlive the loader.
  explicit Loader(const Dataset& dataset, const LoaderOptions& options = {},
                  std::source_location where = std::source_location::current())
      : Loader{std::shared_ptr<const Dataset>{std::shared_ptr<void>{}, &dataset}, options, where} {}
  // The loader keeps a temporary.
  template <class Temporary>
    requires std::derived_from<Temporary, Dataset>
  explicit Loader(Temporary&& dataset, const LoaderOptions& options = {},
                  std::source_location where = std::source_location::current())
      : Loader{std::make_shared<const Temporary>(std::forward<Temporary>(dataset)), options,
               where} {}
  explicit Loader(std::shared_ptr<const Dataset> dataset, const LoaderOptions& options = {},
                  std::source_location where = std::source_location::current());

  // The batches in an epoch.
  std::int64_t size() const;
  // Makes this epoch the next one, to resume a run. The first is 0.
  void set_epoch(std::int64_t epoch);

  Batches::Iterator begin() { return take(size()).begin(); }
  static std::default_sentinel_t end() { return {}; }
  // Exactly `count` batches, from as many epochs as that takes.
  Batches take(std::int64_t count);

 private:
  std::shared_ptr<LoaderState> state_;  // Shared, as a loop may outlive a temporary loader.
};

}  // namespace stepscope::data
