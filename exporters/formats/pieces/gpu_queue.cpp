#include "exporters/formats/pieces/gpu_queue.h"

#include <algorithm>

#include "base/sort.h"

namespace stepscope::exporters {
namespace {

using trace::GpuEvent;

// The GPU's clock may show work a little before its launch, which is then in the next piece.
constexpr std::int64_t most_skew_ns = 1'000'000;

// The ids by which GPU events name some spans of their source.
class Launchers {
 public:
  Launchers(const trace::Catalog& catalog, std::span<const trace::Span> spans,
            trace::SourceId source) {
    for (const trace::Span& span : spans) {
      if (span.correlation == trace::absent || catalog.source_of(span) != source) continue;
      (catalog[span.site].kind == trace::Kind::runtime ? calls_ : operators_)
          .push_back(span.correlation);
    }
    sort_nearly_sorted(std::span{calls_}, std::identity{});
    sort_nearly_sorted(std::span{operators_}, std::identity{});
  }

  bool have_launched(const GpuEvent& event) const {
    if (std::ranges::binary_search(calls_, event.correlation)) return true;
    // A range or an operator may go on into the next piece, and make the call there.
    const bool may_be_called_later = !calls_.empty() && event.correlation > calls_.back();
    return !may_be_called_later && std::ranges::binary_search(operators_, event.operator_id);
  }

 private:
  std::vector<std::int64_t> calls_;
  std::vector<std::int64_t> operators_;
};

}  // namespace

GpuQueue::GpuQueue(const trace::Catalog& catalog, const DetailFile& file,
                   std::span<const trace::SourceId> sources)
    : catalog_{catalog}, file_{file} {
  for (const trace::SourceId id : sources) {
    OfSource source{id};
    for (const Chunk<GpuEvent>& chunk : file.chunks<GpuEvent>(id)) source.chunks.push_back({chunk});
    std::ranges::stable_sort(source.chunks, {},
                             [](const Waiting& each) { return each.chunk.time.start_ns; });
    if (!source.chunks.empty()) sources_.push_back(std::move(source));
  }
}

std::vector<GpuEvent> GpuQueue::take(std::span<const trace::Span> spans, const Interval& time,
                                     bool is_last) {
  const std::int64_t due_ns = time.end_ns - (is_last ? 0 : most_skew_ns);
  std::vector<GpuEvent> taken;
  for (auto& [id, chunks] : sources_) {
    const Launchers launchers{catalog_, spans, id};
    for (auto& [chunk, left] : chunks) {
      if (!left) left = file_.read(chunk);
      const std::size_t count = std::erase_if(*left, [&](const GpuEvent& event) {
        const bool is_taken = event.start_ns < due_ns || launchers.have_launched(event);
        if (is_taken) taken.push_back(event);
        return is_taken;
      });
      // However far the GPU lags behind the host, its queue ends where it has nothing of these.
      if (count == 0 && chunk.time.start_ns >= time.end_ns) break;
    }
    std::erase_if(chunks, [](const Waiting& each) { return each.left && each.left->empty(); });
  }
  sort_nearly_sorted(std::span{taken}, [](const GpuEvent& event) {
    return std::pair{event.start_ns, -event.duration_ns};
  });
  return taken;
}

}  // namespace stepscope::exporters
