#pragma once

#include <filesystem>
#include <memory>

#include "trace/sink.h"

namespace stepscope::trace {

// The one writer of trace files. Every method throws Error if the file cannot be written.
class Writer final : public Sink {
 public:
  enum class Mode {
    bulk,  // No journal: fastest, and worthless unless finish() is reached.
    live,  // Each commit() can be read at once and survives the death of this process.
  };

  // `path` must be absent or empty.
  Writer(const std::filesystem::path& path, Mode mode);
  ~Writer() override;

  void add(const Span& span) override;
  void add(const GpuEvent& event) override;
  void add(const MemoryEvent& event) override;
  void add(const CounterSample& sample) override;
  void add(const Step& step) override;
  void add(const Compile& compile) override;
  void withdraw_steps(const Step& first) override;

  // Stores all events so far, with the catalog as it is now.
  void commit();

  // Commits and closes, leaving one file that opens on read-only media. Nothing may follow.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stepscope::trace
