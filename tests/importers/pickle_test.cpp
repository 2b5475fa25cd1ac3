#include <gmock/gmock.h>

#include "importers/pickle/reader.h"
#include "tests/support/temporary_folder.h"

namespace stepscope::importers::pickle {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  for (; times > 0; --times) all += text;
  return all;
}

class Pickle : public testing::Test {
 protected:
  Outcome load(const std::string& instructions, const Limits& limits = {}) {
    document_.emplace(limits);
    InputStream input{folder_.write("data", "\x80\x04" + instructions)};
    const std::array keys{document_->add_text("id")};
    return read(input, keys, *document_);
  }

  // As Python would print it, with ~ after what is partial.
  std::string show(Value value) {
    if (const auto number = document_->integer(value)) return std::to_string(*number);
    if (type_of(value) == Type::other) return "None";
    if (type_of(value) == Type::text) return std::string{document_->text(value)};
    std::string text;
    for (const Value item : document_->items(value)) text += show(item) + ' ';
    for (const std::string key : {"a", "b"}) {
      const Value item = document_->find(value, document_->add_text(key));
      if (item != Value::none) text += key + ':' + show(item) + ' ';
    }
    if (!text.empty()) text.pop_back();
    return (type_of(value) == Type::list ? '[' + text + ']' : '{' + text + '}') +
           (document_->is_partial(value) ? "~" : "");
  }

  std::string shown(const std::string& instructions) { return show(load(instructions).root); }
  const Document& document() const { return *document_; }

 private:
  test::TemporaryFolder folder_;
  std::optional<Document> document_;
};

TEST_F(Pickle, ReadsIntegersOfEveryWidth) {
  EXPECT_EQ(shown("(K\xffM\x01\x01J\xfe\xff\xff\xff\x8a\x05\0\0\0\0\x01\x8a\x01\x80\x8a\0\x88t."s),
            "[255 257 -2 4294967296 -128 0 1]");
  EXPECT_EQ(shown("\x8a\x09" + repeated("\x01", 9) + "G12345678\x86."), "[None None]");
}

TEST_F(Pickle, ASharedListThatGrowsLeavesItsEqualsAlone) {
  EXPECT_EQ(shown("](K\1K\2e\x94](K\1K\2eh\0K\3aK\4a\x87."s), "[[1 2 3 4] [1 2] [1 2 3 4]]");
}

TEST_F(Pickle, EqualListsAreStoredOnce) {
  const Value root = load("](K\1K\2e](K\1K\2e](K\1K\3e\x87.").root;
  const auto lists = document().items(root);
  EXPECT_EQ(document().contents_id(lists[0]), document().contents_id(lists[1]));
  EXPECT_NE(document().contents_id(lists[0]), document().contents_id(lists[2]));
}

TEST_F(Pickle, ACycleAndABillionSharedItemsCostNothing) {
  const Outcome cycle = load("]\x94h\0a."s);
  EXPECT_EQ(document().items(cycle.root).front(), cycle.root);
  const Outcome shared = load("K\1" + repeated("2\x86", 60) + '.');
  EXPECT_EQ(shared.ending, Ending::whole);
  EXPECT_EQ(document().items(shared.root).size(), 2);
}

TEST_F(Pickle, StopsAtAnythingThatWouldNeedAClass) {
  for (const char opcode : "cioRbPQ\x81\x92\x82\x83\x84\x93\x97"s)
    EXPECT_EQ(load("NN"s + opcode + '.').ending, Ending::python_object) << opcode;
}

TEST_F(Pickle, InstructionsThatMakeNoSenseAreDamage) {
  for (const std::string& bad :
       {"."s, "a."s, "e."s, "}K\1a."s, "}(K\1u."s, "h\7."s, "N(."s, "\xff"s, "Nr\0\0\0\x07."s})
    EXPECT_EQ(load(bad).ending, Ending::damaged) << bad;
}

TEST_F(Pickle, ACutLeavesWhatCameBeforeInItsContainers) {
  EXPECT_EQ(shown("}(U\1a](K\1K\2eU\1b]](}(U\1aK\3u}(U\1aK\4U\1b"s),
            "{a:[1 2] b:[[{a:3} {a:4}~]~]~}~");
  EXPECT_EQ(shown("}U\1a](K\1K\2e"s), "{a:[1 2]~}~");
  EXPECT_EQ(load("\x8d\xff\xff\xff\xff\xff\xff\xff\x7f short").ending, Ending::cut_off);
}

TEST_F(Pickle, EachLimitEndsTheReading) {
  EXPECT_EQ(load(repeated("]", 100) + repeated("a", 99) + '.').ending, Ending::whole);
  EXPECT_THAT(load(repeated("]", 101) + repeated("a", 100)).limit, HasSubstr("100 deep"));
  EXPECT_THAT(load(repeated("(", 101)).limit, HasSubstr("100 deep"));
  EXPECT_THAT(load("N\x94\x94\x94", {.memo_entries = 2}).limit, HasSubstr("2 memo entries"));
  EXPECT_THAT(load("Nr\xff\xff\xff\xff").limit, HasSubstr("memo entries"));
  EXPECT_THAT(load("U\5hello.", {.text_bytes = 4}).limit, HasSubstr("value of more than 4"));
  EXPECT_THAT(load("NNN", {.pending_values = 2}).limit, HasSubstr("outside any container"));
  EXPECT_THAT(load("]" + repeated("Na", 20), {.values = 16}).limit, HasSubstr("16 values"));
  const Limits short_gaps{.bytes_without_record = 20};
  EXPECT_THAT(load("]" + repeated("}U\2noK\1sa", 9) + '.', short_gaps).limit,
              HasSubstr("without a record"));
  EXPECT_EQ(load("]" + repeated("}U\2idK\1sa", 9) + '.', short_gaps).ending, Ending::whole);
}

}  // namespace
}  // namespace stepscope::importers::pickle
