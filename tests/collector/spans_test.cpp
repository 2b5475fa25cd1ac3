#include <gmock/gmock.h>

#include <chrono>
#include <set>
#include <thread>

#include "tests/collector/manual_recording.h"

namespace stepscope::testing {
namespace {

using namespace std::chrono_literals;

TEST(Spans, NestAndKnowTheirPlaceInTheSource) {
  ManualRecording recording;
  const std::uint32_t line = __LINE__ + 2;
  {
    STEPSCOPE_SCOPE("outer");
    const Scope inner{std::string{"in"} + "ner"};
  }
  const Recorded run = recording.finish();

  EXPECT_LE(run.span("outer").start_ns, run.span("inner").start_ns);
  EXPECT_GE(run.span("outer").end_ns(), run.span("inner").end_ns());
  const trace::Site& site = run.model.catalog[run.span("outer").site];
  EXPECT_THAT(std::string{run.text(site.file)}, ::testing::EndsWith("spans_test.cpp"));
  EXPECT_EQ(site.line, line);
}

TEST(Spans, AgreeWithTheSystemClock) {
  ManualRecording recording;
  const auto before = std::chrono::steady_clock::now();
  {
    STEPSCOPE_SCOPE("sleep");
    std::this_thread::sleep_for(20ms);
  }
  const std::chrono::nanoseconds around = std::chrono::steady_clock::now() - before;
  const trace::Span span = recording.finish().span("sleep");
  EXPECT_GE(span.duration_ns, 19'900'000);
  EXPECT_LE(span.duration_ns, around.count() + 100'000);
}

TEST(Spans, OperatorsCarryTheirDetailAndBackwardNamesForward) {
  ManualRecording recording;
  const std::int64_t sizes[]{16, 3};
  const stepscope_tensor inputs[]{{sizes, 2, STEPSCOPE_DTYPE_F32},
                                  {nullptr, 0, STEPSCOPE_DTYPE_I64}};
  stepscope_origin origin{};
  {
    const Scope module{"encoder.0", STEPSCOPE_KIND_MODULE};
    const Operator matmul{stepscope_operator{
        .site = site_of("matmul", STEPSCOPE_KIND_OPERATOR, STEPSCOPE_ROLE_MATMUL),
        .input_count = 2,
        .inputs = inputs,
        .flops = 96,
        .bytes = 400}};
    const Operator nested{"nested"};
    origin = matmul.origin;
  }
  {
    const Operator backward{stepscope_operator{
        .site = site_of("matmul_backward", STEPSCOPE_KIND_BACKWARD), .forward = &origin}};
    const Operator inside{"inside_backward"};
  }
  const Recorded run = recording.finish();

  const trace::Span forward = run.span("matmul");
  const trace::Arguments& arguments = run.model.catalog[forward.arguments];
  EXPECT_EQ(run.text(arguments.shapes), "[[16,3],[]]");
  EXPECT_EQ(run.text(arguments.dtypes), R"(["f32","i64"])");
  EXPECT_EQ(arguments.flops, 96);
  EXPECT_EQ(arguments.bytes, 400);
  EXPECT_EQ(run.model.catalog[forward.site].role, trace::Role::matmul);
  EXPECT_EQ(run.model.catalog[run.span("nested").arguments].flops, trace::absent);

  const trace::Span backward = run.span("matmul_backward");
  EXPECT_EQ(backward.sequence, forward.sequence);
  EXPECT_NE(run.span("nested").sequence, forward.sequence);
  EXPECT_EQ(run.text(run.model.catalog[backward.arguments].forward), "matmul");
  for (const char* name : {"matmul", "nested", "matmul_backward", "inside_backward"}) {
    EXPECT_EQ(run.text(run.span(name).module), "encoder.0") << name;
  }
}

TEST(Spans, InputsMayBeListsAndSettings) {
  ManualRecording recording;
  const std::int64_t sizes[]{2, 3};
  const std::int64_t too_many = 5;
  const stepscope_tensor inputs[]{
      {sizes, 1, STEPSCOPE_DTYPE_LIST},     {sizes, 2, STEPSCOPE_DTYPE_F32},
      {sizes, 1, STEPSCOPE_DTYPE_F32},      {sizes, 2, STEPSCOPE_DTYPE_SETTING},
      {&too_many, 1, STEPSCOPE_DTYPE_LIST}, {sizes, 1, STEPSCOPE_DTYPE_I8}};
  const auto site = [](stepscope_kind kind, std::string_view name) {
    return stepscope_site_of(kind, STEPSCOPE_ROLE_NONE, name.data(), name.size(), nullptr, 0);
  };
  {
    const Operator join{{.site = site(STEPSCOPE_KIND_OPERATOR, "join"),
                         .input_count = std::size(inputs),
                         .inputs = inputs,
                         .module = site(STEPSCOPE_KIND_MODULE, "never opened")}};
  }
  const Recorded run = recording.finish();
  const trace::Arguments& arguments = run.model.catalog[run.span("join").arguments];
  EXPECT_EQ(run.text(arguments.shapes), "[[[2,3],[2]],[],[[2]]]");
  EXPECT_EQ(run.text(arguments.dtypes), R"(["TensorList","Scalar","TensorList"])");
  EXPECT_EQ(run.text(arguments.extra), R"({"Concrete Inputs":["","[2,3]",""]})");
  EXPECT_EQ(run.text(run.span("join").module), "never opened");
}

TEST(Omissions, AreAllNamedInHealth) {
  ManualRecording recording;
  stepscope_report_omission("no kernels");
  stepscope_report_omission("CUDA memory is not recorded");
  const Recorded run = recording.finish();
  using trace::HealthCause;
  for (const trace::HealthIssue& issue :
       {trace::HealthIssue{HealthCause::part_not_recorded, 1, "no kernels"},
        trace::HealthIssue{HealthCause::memory_not_recorded, 1, "CUDA memory is not recorded"}}) {
    EXPECT_EQ(std::ranges::count(run.source().health, issue), 1);
  }
}

TEST(Spans, AnOperatorWithTooManyInputsKeepsTheFirst) {
  ManualRecording recording;
  const std::int64_t size = 7;
  const std::vector inputs(5000, stepscope_tensor{&size, 1, STEPSCOPE_DTYPE_F32});
  {
    const Operator cat{stepscope_operator{.site = site_of("cat", STEPSCOPE_KIND_OPERATOR),
                                          .input_count = 5000,
                                          .inputs = inputs.data()}};
  }
  const Recorded run = recording.finish();
  const std::string_view shapes = run.text(run.model.catalog[run.span("cat").arguments].shapes);
  EXPECT_TRUE(shapes.starts_with("[[7],[7],") && shapes.ends_with("[7]]"));
  EXPECT_EQ(std::ranges::count(shapes, '7'), 1022);
}

TEST(Spans, TooDeepAreDroppedAndExtraEndsAreIgnored) {
  ManualRecording recording;
  const stepscope_site site = site_of("deep", STEPSCOPE_KIND_RANGE);
  for (int depth = 0; depth < 5000; ++depth) stepscope_begin(site);
  for (int depth = 0; depth < 5010; ++depth) stepscope_end();
  const Recorded run = recording.finish();
  EXPECT_EQ(run.spans("deep").size(), 4096);
  EXPECT_EQ(run.health(trace::HealthCode::dropped), 5000 - 4096);
}

TEST(Spans, OpenAtTheEndAreMarked) {
  ManualRecording recording;
  STEPSCOPE_SCOPE("open");
  const Recorded run = recording.finish();
  EXPECT_EQ(run.text(run.model.catalog[run.span("open").arguments].extra), R"({"open":true})");
}

TEST(Sites, AreEqualOnEveryThread) {
  std::vector<std::vector<stepscope_site>> seen(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(seen.size());
    for (auto& sites : seen) {
      threads.emplace_back([&sites] {
        for (int name = 0; name < 2000; ++name) {
          sites.push_back(site_of(std::to_string(name), STEPSCOPE_KIND_RANGE));
        }
      });
    }
  }
  EXPECT_THAT(seen, ::testing::Each(seen[0]));
  EXPECT_EQ(std::set(seen[0].begin(), seen[0].end()).size(), 2000);
  EXPECT_NE(site_of("0", STEPSCOPE_KIND_MODULE), seen[0][0]);
}

TEST(Threads, ManyShortOnesFitInASmallSpool) {
  ManualRecording recording;
  for (int number = 0; number < 1000; ++number) {
    const std::jthread thread{[number] {
      stepscope_name_thread(("worker " + std::to_string(number)).c_str());
      counter("number", number);
      stepscope_begin(site_of("left open", STEPSCOPE_KIND_RANGE));
    }};
  }
  const Recorded run = recording.finish();

  EXPECT_EQ(run.spans("left open").size(), 1000);
  ASSERT_EQ(run.events.counters.size(), 1000);
  for (const trace::CounterSample& sample : run.events.counters) {
    EXPECT_EQ(run.model.catalog.threads[sample.thread].name,
              "worker " + std::to_string(static_cast<int>(sample.value)));
  }
}

TEST(Drops, WrittenPlusDroppedIsEmitted) {
  constexpr int spans_per_thread = 100'000;
  ManualRecording recording;
  const std::int64_t fillers = recording.fill_spool();
  {
    const auto work = [] {
      for (int span = 0; span < spans_per_thread; ++span) {
        STEPSCOPE_SCOPE("work");
      }
    };
    const std::jthread threads[]{std::jthread{work}, std::jthread{work}, std::jthread{work}};
    for (int round = 0; round < 5; ++round) recording.drain();
  }
  const Recorded run = recording.finish();
  EXPECT_EQ(std::ssize(run.events.spans) + run.health(trace::HealthCode::dropped),
            fillers + 3 * spans_per_thread);
  EXPECT_EQ(run.health(trace::HealthCode::repaired), 0);
}

TEST(Drops, NamesAndStepsGetThroughAFullSpool) {
  ManualRecording recording;
  recording.fill_spool();
  const stepscope_site site = site_of("named while full", STEPSCOPE_KIND_RANGE);
  for (int number = 0; number < 1000; ++number) step();
  recording.drain();
  step();  // The first to begin with room for its detail.
  {
    const Scope scope{site};
  }
  const Recorded run = recording.finish();
  EXPECT_EQ(run.events.steps.size(), 1001);
  EXPECT_EQ(run.spans("named while full").size(), 1);
}

}  // namespace
}  // namespace stepscope::testing
