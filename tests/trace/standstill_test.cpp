#include "trace/model/standstill.h"

#include <gmock/gmock.h>

#include "trace/model/secrets.h"

namespace stepscope::trace {
namespace {

Standstill standstill_with(const std::string& text) {
  return {.since_ns = -5,
          .seen_ns = 1'800'000'000'000'000'000,
          .last_step = 0,
          .slowest_step_ns = 7,
          .is_stopped = true,
          .pause = Role::checkpoint,
          .threads = {{.tid = 12,
                       .name = text,
                       .stack = text,
                       .state = ThreadState::waiting_for_gil,
                       .is_main = true},
                      {.holds_gil = true}},
          .collectives = {.groups = {{.group = text, .issued = 4}},
                          .calls = {{.name = text,
                                     .group = text,
                                     .direction = LoggedCollective::Direction::receive,
                                     .peer = 3,
                                     .sequence = 4,
                                     .inputs = text,
                                     .issued_ns = 9,
                                     .progress = LoggedCollective::Progress::started,
                                     .stack = text},
                                    {}}}};
}

TEST(Standstill, KeepsAnyText) {
  std::string every_byte = "%41\ncall\t";
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  Source source;
  EXPECT_EQ(read_standstill(source), std::nullopt);
  for (const std::string& text : {every_byte, std::string{}, std::string{"a.py(1): f\n"}}) {
    note_standstill(source, standstill_with(text));
    EXPECT_EQ(read_standstill(source), standstill_with(text));
  }
}

TEST(Standstill, OfAnImportedFileIsNoSecret) {
  Source source;
  note_standstill(source, {.is_flight_record = true, .resumed_ns = 3});
  drop_secrets(source);
  EXPECT_EQ(read_standstill(source), (Standstill{.is_flight_record = true, .resumed_ns = 3}));
}

TEST(Standstill, IsLeftOutIfItIsDamaged) {
  Source whole;
  note_standstill(whole, standstill_with("\n"));
  const auto& [key, text] = *whole.metadata.begin();
  for (std::size_t size = 0; size < text.size(); ++size) {
    if (size > 0 && text[size - 1] == '\n') continue;
    EXPECT_EQ(read_standstill({.metadata = {{key, text.substr(0, size)}}}), std::nullopt) << size;
  }
  for (const char* line : {"group\t%\t1\t1\n", "group\t%4G\t1\t1\n", "group\tg\t1\n",
                           "group\tg\t-9223372036854775808\t1\n", "thread\t1\t\tbusy\t0\t0\t\n"}) {
    EXPECT_EQ(read_standstill({.metadata = {{key, text + line}}}), std::nullopt) << line;
  }
}

}  // namespace
}  // namespace stepscope::trace
