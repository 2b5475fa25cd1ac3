// Opens inputs on a thread of its own.
#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <future>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "viewer/model/baseline.h"
#include "viewer/model/document.h"

namespace stepscope::viewer {

using Paths = std::vector<std::filesystem::path>;

class Loading {
 public:
  struct Result {
    std::unique_ptr<Document> document;  // Null after an error, or if it was cancelled.
    std::string error;
    std::shared_ptr<const Baseline> baseline;
    std::string note;  // On what was skipped, or read besides.
  };

  struct Wanted {
    // Of a long trace it reads a sample, which has this step and those around it.
    std::optional<std::int64_t> step;
    std::set<std::int64_t> ranks;  // Of a large job, besides those that it reads by itself.
    std::shared_ptr<const LargeJob> analyzed;  // That job, if it need not be analyzed anew.
  };

  explicit Loading(Paths inputs, Wanted wanted = {}, std::filesystem::path baseline = {});
  // Cancels, and waits for the thread.
  ~Loading() { cancel(); }
  Loading(const Loading&) = delete;
  Loading& operator=(const Loading&) = delete;

  const Paths& inputs() const { return inputs_; }
  double progress() const { return progress_; }
  bool is_analyzing() const { return progress_ >= reading_share; }
  void cancel() { is_cancelled_ = true; }
  bool is_done(std::chrono::milliseconds patience = {}) const {
    return result_.wait_for(patience) == std::future_status::ready;
  }
  // Waits for it. Only once.
  Result take() { return result_.get(); }

 private:
  static constexpr double reading_share = 0.7;

  Result load();

  Paths inputs_;
  Wanted wanted_;
  std::filesystem::path baseline_;
  std::atomic<double> progress_ = 0;
  std::atomic<bool> is_cancelled_ = false;
  std::future<Result> result_;  // Last, since its thread uses the others.
};

}  // namespace stepscope::viewer
