#include <gmock/gmock.h>
#include <stepscope/collectives.h>

#include <thread>

#include "tests/collector/manual_recording.h"

namespace stepscope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using trace::absent;
using Direction = trace::LoggedCollective::Direction;
using Progress = trace::LoggedCollective::Progress;

stepscope_collective all_reduce(std::int64_t sequence, const char* group = "0") {
  return {.site = stepscope_site_of(STEPSCOPE_KIND_MARK, STEPSCOPE_ROLE_NONE, "all_reduce", 10,
                                    "train.py", 12),
          .group = group,
          .sequence = sequence,
          .input_elements = 256,
          .output_elements = 256,
          .dtype = STEPSCOPE_DTYPE_BF16,
          .group_size = 4,
          .place = 1,
          .peer_place = -1,
          .peer_rank = -1};
}

stepscope_collective send(std::int64_t sequence, std::int32_t peer) {
  stepscope_collective call = all_reduce(sequence);
  call.site = site_of("send", STEPSCOPE_KIND_MARK);
  call.direction = STEPSCOPE_DIRECTION_SEND;
  call.peer_place = 3;
  call.peer_rank = peer;
  return call;
}

void log(const stepscope_collective& call, stepscope_progress progress) {
  stepscope_log_collective(&call, progress);
}

stepscope_site collective_site() {
  return site_of("exchange", STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_COLLECTIVE);
}

TEST(Collectives, CallsOfOneKindShareTheirLabels) {
  ManualRecording recording;
  for (const std::int64_t sequence : {1, 2}) {
    const Scope span{collective_site()};
    const stepscope_collective call = all_reduce(sequence, "a \"group\"");
    stepscope_label_collective(&call);
  }
  const Recorded run = recording.finish();

  const std::vector<trace::Span> spans = run.spans("exchange");
  EXPECT_EQ(spans.at(1).sequence, 2);
  EXPECT_EQ(spans[0].arguments, spans[1].arguments);
  const trace::Arguments& labels = run.model.catalog[spans[0].arguments];
  EXPECT_EQ(labels.bytes, 512);
  EXPECT_EQ(run.text(labels.extra),
            R"({"numbered":true,"Collective name":"all_reduce","Process Group Name":"a \"group\"",)"
            R"("Group size":4,"Rank":1,"In msg nelems":256,"Out msg nelems":256,"dtype":"bf16"})");
}

TEST(Collectives, TransfersThatOverlapGetTracksOfTheirOwn) {
  ManualRecording recording;
  const auto now = [] {
    std::this_thread::sleep_for(std::chrono::microseconds{10});
    return stepscope_start_range(collective_site());
  };
  const std::array times{now(), now(), now(), now(), now(), now()};
  const stepscope_collective call = send(1, 7);
  stepscope_report_transfer(&call, times[1], times[2]);
  stepscope_report_transfer(&call, times[0], times[3]);
  stepscope_report_transfer(&call, times[4], times[5]);
  const std::vector<trace::Span> spans = recording.finish().spans("exchange");

  ASSERT_EQ(spans.size(), 3U);
  EXPECT_NE(spans[0].thread, spans[1].thread);
  EXPECT_EQ(spans[2].thread, spans[1].thread);
}

TEST(CollectiveLog, HasTheCallThatIsNotDoneAfterAFewThatAre) {
  ManualRecording recording;
  for (std::int64_t sequence = 1; sequence <= 500; ++sequence)
    log(all_reduce(sequence), STEPSCOPE_PROGRESS_QUEUED);
  std::jthread{[] {
    for (std::int64_t sequence = 1; sequence < 500; ++sequence)
      log(all_reduce(sequence), STEPSCOPE_PROGRESS_DONE);
    log(all_reduce(500), STEPSCOPE_PROGRESS_STARTED);
  }}.join();
  log(all_reduce(499), STEPSCOPE_PROGRESS_QUEUED);  // As if its thread were read last.

  const trace::CollectiveLog log = recording.collective_log();
  EXPECT_THAT(log.groups, ElementsAre(FieldsAre("0", 500, 499)));
  ASSERT_EQ(log.calls.size(), 5U);
  EXPECT_THAT(log.calls.back(),
              FieldsAre("all_reduce", "0", Direction::all, absent, 500, "bf16[256]", ::testing::_,
                        Progress::started, "train.py(12): "));
}

TEST(CollectiveLog, AQuietGroupOutlastsBusyOnesAndThousandsOfPeers) {
  ManualRecording recording;
  log(all_reduce(1, "quiet"), STEPSCOPE_PROGRESS_DONE);
  for (std::int32_t number = 1; number <= 4096; ++number) {
    log(all_reduce(number, "on a GPU"), STEPSCOPE_PROGRESS_UNKNOWN);
    log(send(1, number), STEPSCOPE_PROGRESS_QUEUED);
  }

  const trace::CollectiveLog log = recording.collective_log();
  EXPECT_THAT(log.groups,
              ElementsAre(FieldsAre("on a GPU", 4096, absent), FieldsAre("quiet", 1, 1)));
  EXPECT_LT(log.calls.size(), 1100U);
  EXPECT_EQ(log.calls.front().group, "quiet");
  EXPECT_EQ(log.calls.back().peer, 4096);
}

}  // namespace
}  // namespace stepscope::testing
