// An export must not depend on the pieces that a long trace is cut into.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <string>
#include <vector>

#include "exporters/formats/formats.h"
#include "exporters/formats/size.h"
#include "tests/support/trace_sketch.h"

namespace stepscope::exporters {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Optional;
using trace::Kind;
using trace::StepRange;

constexpr std::int64_t step_count = 40;
constexpr std::int64_t step_ns = 10'000'000;
constexpr std::int64_t base_ns = 1'700'000'000'000'000'000;
constexpr std::size_t small_piece = 16;

// The GPU is five steps behind the host. One range holds all steps, another thread's work crosses
// each step's end, and each step leaves a block behind.
void add_run(trace::Sink& sink, trace::Source source) {
  test::TraceSketch job{sink, std::move(source)};
  const trace::ThreadId worker =
      job.catalog.threads.add({.source = job.source, .pid = 10, .tid = 12, .name = "worker"});
  const auto work = [&](std::string_view name, std::int64_t start_ns, std::int64_t duration_ns) {
    sink.add(trace::Span{.start_ns = start_ns,
                         .duration_ns = duration_ns,
                         .thread = worker,
                         .site = job.site(name, Kind::range)});
  };
  for (std::int64_t step = 0; step < step_count; ++step) {
    const std::int64_t now_ns = (step + 1) * step_ns;
    job.launch(now_ns + 20, step + 1);
    job.span("mm", now_ns + 10, now_ns + 900);
    job.span("relu", now_ns + 1000, now_ns + 1100);
    job.span("add", now_ns + 1200, now_ns + 1300);
    job.on_gpu("gemm", now_ns + 5 * step_ns, now_ns + 6 * step_ns - 1,
               {.stream = 7, .correlation = step + 1});
    job.memory({.time_ns = now_ns + 30,
                .address = 1000 + step,
                .bytes = 64,
                .category = trace::Category::activation});
    work("decode", now_ns + step_ns - 100, 300);
    work("batch", now_ns + step_ns - 500, 2000);
    job.step(step, now_ns, now_ns + step_ns);
  }
  job.span("epoch", 5, (step_count + 2) * step_ns, Kind::range);
}

LongModel model_of(std::size_t piece_size, int copies = 1) {
  LongModelBuilder builder{piece_size};
  for (int copy = 0; copy < copies; ++copy) {
    add_run(builder, {.framework = "stepscope",
                      .clock_base_ns = base_ns,
                      .categories = trace::Provenance::declared});
  }
  return std::move(builder).finish();
}

// Sorted, and without what depends on the order: the commas between events and the ids of arrows.
std::vector<std::string> lines_of(decltype(&write_chrome) write, std::size_t piece_size,
                                  StepRange range = {}, int copies = 1) {
  const auto [model, detail] = model_of(piece_size, copies);
  const RankPieces rank{model.catalog, model.ranks.at(0), detail.get(), range, piece_size};
  EXPECT_EQ(rank.is_divided(), piece_size == small_piece);
  std::stringstream text;
  Output out{[&](std::string_view piece) { text << piece; }, Output::Encoding::plain};
  write(rank, {.origin_ns = model.origin_ns.value_or(0), .chrome_base_ns = base_ns}, out);
  out.finish();
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) {
    if (line.ends_with(',')) line.pop_back();
    lines.push_back(line.substr(0, line.find(R"(,"id":)")));
  }
  std::ranges::sort(lines);
  return lines;
}

TEST(Pieces, EachFormatIsTheSameAsFromTheWholeRank) {
  for (const auto write :
       {write_chrome, write_event_csv, write_folded, write_memory_raw, write_memory_json}) {
    for (const StepRange range : {StepRange{}, {0, 0}, {11, 27}, {39, 50}})
      EXPECT_EQ(lines_of(write, small_piece, range), lines_of(write, events_per_piece, range))
          << range.first;
  }
}

TEST(Pieces, WorkThatRunsLateStaysWithItsLaunch) {
  EXPECT_THAT(lines_of(write_folded, small_piece), Contains("GPU 0;epoch;mm;gemm 399999960"));
  EXPECT_THAT(lines_of(write_folded, small_piece, {11, 12}),
              Contains("GPU 0;epoch;mm;gemm 19999998"));
}

TEST(Pieces, AnExcerptOpensWithTheMemoryThatWasLive) {
  EXPECT_THAT(lines_of(write_memory_raw, small_piece, {20, 20}),
              Contains("[[-1, 1, 1280, 4], [1700000000210000030, 2, 64, 4]]"));
}

TEST(Pieces, ARepeatedInputCountsOnce) {
  EXPECT_EQ(lines_of(write_event_csv, small_piece, {}, 2), lines_of(write_event_csv, small_piece));
}

TEST(ExportSize, AFileThatIsTooLargeIsToldWithStepsThatFit) {
  LongModelBuilder builder;
  test::TraceSketch job{builder};
  const std::string long_name(std::size_t{1} << 20, 'x');
  const trace::SiteId site = job.site(long_name, Kind::op);
  for (std::int64_t step = 0; step < 2048; ++step) {
    builder.add(trace::Span{.start_ns = step * 10, .thread = job.thread, .site = site});
    job.step(step, step * 10, step * 10 + 10);
  }
  const auto [model, detail] = std::move(builder).finish();
  const std::array ranks{&model.ranks.at(0)};
  EXPECT_THAT(check_chrome_size({model.catalog, ranks}), Optional(HasSubstr("--steps 768:1278")));
  EXPECT_EQ(check_chrome_size({model.catalog, ranks, nullptr, {768, 1278}}), std::nullopt);
  EXPECT_EQ(check_csv_size({model.catalog, ranks}), std::nullopt);
}

}  // namespace
}  // namespace stepscope::exporters
