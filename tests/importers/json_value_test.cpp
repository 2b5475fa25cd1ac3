#include <gtest/gtest.h>

#include "importers/json/value.h"

namespace stepscope::importers::json {
namespace {

TEST(JsonValue, ReadsMicrosecondsExactly) {
  EXPECT_EQ(Value{"1700000000000000.123"}.thousandths(), 1'700'000'000'000'000'123);
  EXPECT_EQ(Value{"1.5"}.thousandths(), 1500);
  EXPECT_EQ(Value{"0.0999999999"}.thousandths(), 100);
  EXPECT_EQ(Value{"-0.25"}.thousandths(), -250);
  EXPECT_EQ(Value{"1.5e3"}.thousandths(), 1'500'000);
  EXPECT_EQ(Value{"\"12\""}.thousandths(), 12'000);
  for (const char* unusable : {"", "null", "nan", "1e30", "99999999999999999999", "1.2.3"}) {
    EXPECT_EQ(Value{unusable}.thousandths(), std::nullopt) << unusable;
  }
}

TEST(JsonValue, ReadsIntegersHoweverTheyAreWritten) {
  for (const char* seventy : {"70", "70.0", "7e1", "\"70\""})
    EXPECT_EQ(Value{seventy}.integer(), 70);
  EXPECT_EQ(Value{"7.5"}.integer(), std::nullopt);
}

TEST(JsonValue, WalksContainers) {
  const Value object{R"({ "a" : [1, "],", {"b": 2} ], "c\"": "x\ny" })"};
  ASSERT_EQ(object["a"].elements().size(), 3U);
  EXPECT_EQ(object["a"].elements()[2]["b"].integer(), 2);
  EXPECT_EQ(object.members()[1].value.text(), "x\ny");
  EXPECT_EQ(object["missing"].integer(), std::nullopt);
  EXPECT_TRUE(Value{"[ ]"}.elements().empty());
}

TEST(JsonValue, CompactsToValidJson) {
  EXPECT_EQ(Value{R"([ 1, "a b" ])"}.compact(), R"([1,"a b"])");
  EXPECT_EQ(Value{"inf"}.compact(), R"("inf")");
  EXPECT_EQ(quote("a\"\\\n"), R"("a\"\\\u000a")");
}

}  // namespace
}  // namespace stepscope::importers::json
