#include "inputs/rank_batches.h"

#include <malloc.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "trace/model/kinship.h"

namespace stepscope::inputs {
namespace {

using Ranks = std::set<std::int64_t>;
using Files = std::set<std::size_t>;

// A trim walks the whole heap, which grows with the ranks, so small ranks share one.
constexpr std::size_t events_per_trim = 20'000;

class Batches {
 public:
  explicit Batches(InputFiles& files) : files_{files}, ranks_(files.size()) {
    for (std::size_t file = 0; file < files.size(); ++file) {
      left_.insert(file);
      if (files.size() > 1 && !is_one_batch_) ranks_[file] = files.announced_ranks(file);
      for (const std::int64_t rank : ranks_[file]) by_rank_[rank].insert(file);
      if (ranks_[file].empty()) unannounced_.insert(file);
    }
  }

  bool is_done() const { return left_.empty(); }

  FilesByRank files_by_rank() const {
    FilesByRank paths;
    for (const auto& [rank, files] : by_rank_) {
      for (const std::size_t file : files) paths[rank].push_back(files_.path(file));
    }
    return paths;
  }

  trace::Model next(const trace::Selection& selection) {
    trace::ModelBuilder builder;
    builder.selection = selection;
    fill_next(builder);
    return std::move(builder).finish();
  }

  void fill_next(trace::Sink& sink) {
    Files batch;
    for (Files more{*left_.begin()}; !more.empty(); more = sharing_ranks(sink.catalog(), batch)) {
      for (const std::size_t file : more) read(file, sink);
      batch.merge(more);
    }
  }

 private:
  void read(std::size_t file, trace::Sink& sink) {
    const auto& sources = sink.catalog().sources;
    const auto known = static_cast<std::ptrdiff_t>(sources.size());
    files_.read(file, sink);
    left_.erase(file);
    unannounced_.erase(file);
    for (const std::int64_t rank : std::exchange(ranks_[file], {})) by_rank_[rank].erase(file);
    for (const trace::Source& source : sources | std::views::drop(known)) {
      if (!has_rank(source)) continue;
      ranks_[file].insert(source.rank);
      by_rank_[source.rank].insert(file);
    }
  }

  // The files outside the batch that belong in it, whether or not they were read before.
  Files sharing_ranks(const trace::Catalog& catalog, const Files& batch) const {
    Files more;
    // Where one file names no rank at all, those that announce none are likely to be the same.
    bool takes_unannounced = is_one_batch_;
    for (const trace::Source& source : catalog.sources) {
      if (!has_rank(source)) continue;
      more.insert(by_rank_.at(source.rank).begin(), by_rank_.at(source.rank).end());
      takes_unannounced |= source.rank == 0 && source.world_size == trace::absent;
    }
    if (takes_unannounced) more.insert(unannounced_.begin(), unannounced_.end());
    std::erase_if(more, [&](std::size_t file) { return batch.contains(file); });
    return more;
  }

  InputFiles& files_;
  bool is_one_batch_ = !files_.can_be_read_again();
  std::vector<Ranks> ranks_;  // By file: those announced, and once it is read, those that it has.
  std::map<std::int64_t, Files> by_rank_;  // The same, the other way round.
  Files left_;
  Files unannounced_;  // Of those left.
};

}  // namespace

FilesByRank read_in_batches(InputFiles& files, const trace::Selection& selection,
                            const std::function<void(trace::Model&)>& take) {
  Batches batches{files};
  for (std::size_t events = 0; !batches.is_done();) {
    {
      trace::Model model = batches.next(selection);
      take(model);
      for (const trace::RankEvents& rank : model.ranks) events += rank.count();
    }
    if (events < events_per_trim) continue;
    // glibc would keep a rank's freed pages for each thread that has read one.
    malloc_trim(0);
    events = 0;
  }
  return batches.files_by_rank();
}

void fill_in_batches(InputFiles& files, const std::function<void(const Job::Fill&)>& use) {
  for (Batches batches{files}; !batches.is_done();)
    use([&](trace::Sink& sink) { batches.fill_next(sink); });
}

}  // namespace stepscope::inputs
