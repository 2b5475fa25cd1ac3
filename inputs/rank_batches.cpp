#include "inputs/rank_batches.h"

#include <malloc.h>

#include <algorithm>
#include <ranges>

#include "trace/model/kinship.h"

namespace stepscope::inputs {
namespace {

using Ranks = std::set<std::int64_t>;
using Files = std::set<std::size_t>;

class Batches {
 public:
  explicit Batches(InputFiles& files) : files_{files}, ranks_(files.size()) {
    for (std::size_t file = 0; file < files.size(); ++file) {
      left_.insert(file);
      if (files.size() > 1 && !is_one_batch_) ranks_[file] = files.announced_ranks(file);
    }
  }

  bool is_done() const { return left_.empty(); }

  trace::Model next(const trace::Selection& selection) {
    trace::ModelBuilder builder;
    builder.selection = selection;
    Files batch;
    for (Files more{*left_.begin()}; !more.empty();
         more = sharing_ranks(builder.catalog(), batch)) {
      for (const std::size_t file : more) read(file, builder);
      batch.merge(more);
    }
    return std::move(builder).finish();
  }

 private:
  void read(std::size_t file, trace::Sink& sink) {
    const auto& sources = sink.catalog().sources;
    const auto known = static_cast<std::ptrdiff_t>(sources.size());
    files_.read(file, sink);
    left_.erase(file);
    ranks_[file].clear();
    for (const trace::Source& source : sources | std::views::drop(known)) {
      if (has_rank(source)) ranks_[file].insert(source.rank);
    }
  }

  // The files outside the batch that belong in it, whether or not they were read before.
  Files sharing_ranks(const trace::Catalog& catalog, const Files& batch) const {
    Ranks ranks;
    // Where one file names no rank at all, those that announce none are likely to be the same.
    bool takes_unannounced = is_one_batch_;
    for (const trace::Source& source : catalog.sources) {
      ranks.insert(source.rank);
      takes_unannounced |= source.rank == 0 && source.world_size == trace::absent;
    }
    const auto is_in_batch = [&](std::int64_t rank) { return ranks.contains(rank); };
    Files more;
    for (std::size_t file = 0; file < ranks_.size(); ++file) {
      const bool belongs = ranks_[file].empty() ? takes_unannounced && left_.contains(file)
                                                : std::ranges::any_of(ranks_[file], is_in_batch);
      if (belongs && !batch.contains(file)) more.insert(file);
    }
    return more;
  }

  InputFiles& files_;
  bool is_one_batch_ = !files_.can_be_read_again();
  std::vector<Ranks> ranks_;  // By file: those announced, and once it is read, those that it has.
  Files left_;
};

}  // namespace

void read_in_batches(InputFiles& files, const trace::Selection& selection,
                     const std::function<void(const trace::Model&)>& take) {
  for (Batches batches{files}; !batches.is_done();) {
    take(batches.next(selection));
    // glibc would keep a rank's freed pages for each thread that has read one.
    malloc_trim(0);
  }
}

}  // namespace stepscope::inputs
