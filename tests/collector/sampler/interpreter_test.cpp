#include "collector/sampler/interpreter.h"

#include <gtest/gtest.h>

#include "collector/sampler/announcement.h"
#include "tests/support/python_image.h"

namespace stepscope::sampler {
namespace {

constexpr std::int64_t second_ns = 1'000'000'000;

class Reader : public testing::TestWithParam<int> {
 protected:
  Address call(std::string_view file, std::string_view name) {
    return python_.push(python_.add_code(file, name, 10));
  }

  std::string read(const Occasion& occasion = {}) {
    if (interpreter_ == nullptr) interpreter_ = python_.image.open();
    std::vector<Frame> frames;
    const auto outcome =
        interpreter_->read_stack({python_.thread, PythonSketch::tid}, trail_, occasion, frames);
    if (outcome != Interpreter::Outcome::read)
      return outcome == Interpreter::Outcome::torn ? "torn" : "ended";
    std::string text;
    write_stack(frames, "/own/", text);
    return text;
  }

  PythonSketch python_{GetParam()};
  std::unique_ptr<Interpreter> interpreter_;
  Interpreter::Trail trail_;
};

INSTANTIATE_TEST_SUITE_P(Versions, Reader, testing::Values(9, 10, 11, 12));

TEST_P(Reader, ReadsAStackThatHasNotMovedInOneCall) {
  call("a.py", "main");
  call("b.py", "work");
  python_.image.bytes.resize(16 << 10);  // Real memory ends with a page.
  EXPECT_EQ(read(), "b.py(11): work\na.py(11): main");
  read({second_ns});
  python_.image.reads = 0;
  EXPECT_EQ(read({second_ns + 1}), "b.py(11): work\na.py(11): main");
  EXPECT_EQ(python_.image.reads, 1);
}

TEST_P(Reader, DropsACircleAStrayPointerAndAFrameWithoutCode) {
  const Address outer = call("a.py", "main");
  const Address inner = call("b.py", "work");
  const std::string whole = python_.image.bytes;
  const auto& frame = python_.layout.frame;
  for (const auto& [address, value] : {std::pair{outer + frame.caller, inner},
                                       {inner + frame.caller, ~Address{0}},
                                       {inner + frame.code, outer},
                                       {inner + frame.instruction, Address{1} << 30}}) {
    python_.image.bytes = whole;
    python_.put(address, value);
    EXPECT_EQ(read(), "torn");
  }
}

TEST_P(Reader, DropsAGeneratorThatHasJustYielded) {
  call("a.py", "main");
  const Address generator = call("a.py", "items");
  python_.put(generator + python_.layout.frame.caller, Address{0});
  const int since_3_10 = GetParam() == 10 ? -1 : 1;
  const int stopped = GetParam() == 9 ? 0 : since_3_10;
  python_.put(generator + python_.layout.frame.owner, static_cast<std::int8_t>(stopped));
  EXPECT_EQ(read(), "torn");
}

TEST_P(Reader, KnowsAThreadStateThatHasPassedToAnotherThread) {
  call("a.py", "main");
  python_.put(python_.thread + python_.layout.thread.id, Address{1} << 20);
  EXPECT_EQ(read(), "ended");
}

TEST_P(Reader, NoticesOtherCodeWithTheSameAddresses) {
  call("first.py", "main");
  read({0});
  read({second_ns / 10});
  python_.image.bytes.replace(python_.image.bytes.find("first"), 5, "other");
  EXPECT_EQ(read({second_ns / 10 + 1, true}), "other.py(11): main");
}

TEST_P(Reader, DoesNotTrustAModulesCodeForAReadingThatLasts) {
  call("first.py", "<module>");
  read({0});
  read({second_ns});
  python_.image.bytes.replace(python_.image.bytes.find("first"), 5, "other");
  EXPECT_EQ(read({second_ns + 1, true}), "other.py(11): <module>");
}

TEST_P(Reader, ShowsOwnFramesOnlyWhileTheyWork) {
  call("a.py", "main");
  call("/own/hooks.py", "stepscope_hook");
  EXPECT_EQ(read(), "a.py(11): main");
  call("torch.py", "step");
  EXPECT_EQ(read(), "torch.py(11): step\na.py(11): main");
  call("/own/hooks.py", "Part.attempt");
  call("/own/steps.py", "watch");
  call("contextlib.py", "enter");
  EXPECT_EQ(read(), "/own/steps.py(11): watch\ntorch.py(11): step\na.py(11): main");
}

TEST_P(Reader, KeepsANameFromPassingForAPlaceOrAFrame) {
  call("a.py", "f(1): g\nh");
  EXPECT_EQ(read(), "a.py(11): f(1):_g?h");
}

TEST(Layout, IsUnknownForOtherVersionsAndForAListThatIsNotPythons) {
  for (const std::uint64_t version : {0x0308'00F0, 0x030D'00F0, 0x0363'00F0, 0x0409'00F0})
    EXPECT_FALSE(find_layout(version, {}));
}

TEST(Announcement, IsReadOnlyIfItIsWhole) {
  const auto read = parse_announcement("64 7 100 1 51118320 4096 8192 /a folder/");
  ASSERT_TRUE(read);
  EXPECT_EQ(read->python.pid, 7);
  EXPECT_EQ(read->own_folder, "/a folder/");
  EXPECT_EQ(read->text, "7 100 1 51118320 4096 8192 /a folder/");
  for (const char* line : {"", "64 7 100", "64 -1 1 1 1 1 1 /", "64 99999999999 1 1 1 1 1 /"})
    EXPECT_FALSE(parse_announcement(line)) << line;
}

}  // namespace
}  // namespace stepscope::sampler
