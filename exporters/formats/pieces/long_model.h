// A model of any length, from any input, in memory that grows only with its summaries.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "exporters/formats/pieces/detail_file.h"
#include "trace/model/model.h"

namespace stepscope::exporters {

constexpr std::size_t events_per_piece = 200'000;

struct LongModel {
  trace::Model model;
  // Null if the model has all events. Otherwise it has no spans, GPU events or memory events.
  std::unique_ptr<DetailFile> detail;
};

// Holds events until they would fill two pieces, and from then on writes the detail to a file.
class LongModelBuilder final : public trace::Sink {
 public:
  explicit LongModelBuilder(std::size_t piece_size = events_per_piece) : piece_size_{piece_size} {}

  void withdraw_steps(const trace::Step& first) override { builder_.withdraw_steps(first); }
  void set_gpu_done(const trace::Step& step) override { builder_.set_gpu_done(step); }

  LongModel finish() &&;

 private:
  void take(trace::AnyEvent event) override;
  void write_held_detail();
  void add_written_detail();
  void add_outermost_events();
  void place_detail(trace::Model& model);

  std::size_t piece_size_;
  trace::ModelBuilder builder_;  // It gets the catalog last, and until then can take only steps.
  std::vector<trace::RankEvents> held_;  // By source.
  std::size_t held_detail_ = 0;
  std::unique_ptr<DetailFile> detail_;
};

}  // namespace stepscope::exporters
