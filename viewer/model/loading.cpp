#include "viewer/model/loading.h"

#include <malloc.h>

#include "importers/inputs.h"

namespace stepscope::viewer {
namespace {

struct Cancelled : std::exception {};

// Left to itself, glibc comes to keep freed arrays of up to 32 MB, for each thread.
void give_freed_arrays_back() {
  [[maybe_unused]] static const bool is_set =
      mallopt(M_MMAP_THRESHOLD, 4 << 20) == 1 && mallopt(M_TRIM_THRESHOLD, 4 << 20) == 1;
}

}  // namespace

Loading::Loading(Paths inputs, std::optional<std::int64_t> focus)
    : inputs_{std::move(inputs)},
      focus_{focus},
      result_{std::async(std::launch::async, &Loading::load, this)} {}

Loading::Result Loading::load() try {
  give_freed_arrays_back();
  const auto stage = [this](double from, double to) {
    return [=, this](double done) {
      if (is_cancelled_) throw Cancelled{};
      progress_ = from + done * (to - from);
    };
  };
  Result result;
  trace::ModelBuilder builder;
  builder.selection = {.extent = trace::Selection::Extent::sample, .focus = focus_};
  importers::import_inputs(
      inputs_, builder,
      {.progress = stage(0, reading_share),
       .on_skip = [&](const std::filesystem::path& path, const std::string& /*what*/) {
         result.skipped.push_back(path);
       }});
  const trace::Progress analyzing = stage(reading_share, 1);
  analyzing(0);
  result.document = std::make_unique<Document>(importers::title_of(inputs_),
                                               std::move(builder).finish(), analyzing);
  return result;
} catch (const Cancelled&) {
  return {};
} catch (const std::bad_alloc&) {
  return {.error = importers::title_of(inputs_) + ": there is not enough memory to open it"};
} catch (const std::exception& error) {
  return {.error = error.what()};
}

}  // namespace stepscope::viewer
