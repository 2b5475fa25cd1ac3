#include <random>

#include "importers/foreign_file.h"
#include "importers/nsight/limits.h"
#include "tests/importers/nsight_export.h"

namespace stepscope::importers {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using trace::HealthCode;

// Rows made from `n`, which counts from 1.
std::string counting(std::size_t count, const std::string& values) {
  return "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT " +
         std::to_string(count) + ") SELECT " + values + " FROM numbers";
}

TEST_F(NsightExport, OtherDatabaseIsForeignAndReachesNoSink) {
  table("CUPTI_ACTIVITY_KIND_RUNTIME", "start, end, processId", "(1, 2, 3)");
  trace::ModelBuilder builder;
  EXPECT_THROW(import_nsight_export(path, builder, {}), ForeignFile);
  EXPECT_EQ(builder.catalog().sources.size(), 0);
  EXPECT_THAT(error(), HasSubstr("this is some other SQLite database"));
}

TEST_F(NsightExport, UnusableTimesAreCounted) {
  kernels(
      "(0, 5, $A, 0, 7, 1, 'zero'), (9, 8, $A, 0, 7, 2, 'backwards'), (5, 5, $A, 0, 7, 3, 'kept'),"
      "(-9e18, 9e18, $A, 0, 7, 4, 'endless'), ('soon', 5, $A, 0, 7, 5, 'text')");
  EXPECT_THAT(names(load().gpu), ElementsAre("kept"));
  EXPECT_EQ(health(HealthCode::invalid_time), 4);
}

TEST_F(NsightExport, NothingThatTheSchemaComputesIsRun) {
  run("CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, demangledName AS "
      "('computed'));"
      "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (1, 2, $A);"
      "CREATE VIEW NVTX_EVENTS AS WITH RECURSIVE r(start) AS (SELECT 1 UNION ALL SELECT 1 FROM r)"
      " SELECT start, 2 AS end, 'x' AS text FROM r;"
      "PRAGMA writable_schema = ON; INSERT INTO sqlite_master VALUES ('table', 'StringIds',"
      " 'StringIds', 0, 'CREATE VIRTUAL TABLE StringIds USING fts5(id, value)')");
  const std::string before = folder.read("export");
  const trace::RankEvents& rank = load();
  EXPECT_THAT(names(rank.gpu), ElementsAre("(unnamed kernel)"));
  EXPECT_TRUE(rank.spans.empty());
  EXPECT_THAT(source().health.at(0).message, HasSubstr("NVTX_EVENTS, StringIds"));
  EXPECT_EQ(folder.read("export"), before);
  EXPECT_EQ(folder.file_count(), 1);
}

TEST_F(NsightExport, CutAtAnyByteGivesAPrefixOrAnError) {
  constexpr std::size_t count = 400;
  run("PRAGMA page_size = 512; CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value)");
  kernels(counting(count, "n * 10, n * 10 + 5, $A, 0, 7, n, 'k' || n"));
  // The schema itself goes on in the last pages.
  for (int number = 0; number < 20; ++number)
    table("ENUM_" + std::to_string(number), "id, name, label", "(1, 2, 3)");
  const std::string whole = folder.read("export");
  const std::vector<std::string> all = names(load().gpu);
  ASSERT_EQ(all.size(), count);

  std::mt19937 random{testing::UnitTest::GetInstance()->random_seed() + 1U};
  std::size_t partial_reads = 0;
  for (std::size_t size = 1; size < whole.size(); size += 1 + random() % 200) {
    SCOPED_TRACE(size);
    path = folder.write("cut", std::string_view{whole}.substr(0, size));
    if (const std::string message = error(); !message.empty()) {
      EXPECT_THAT(message, HasSubstr(path.string()));
      EXPECT_LT(size, whole.size() * 9 / 10);
      continue;
    }
    const std::vector<std::string> kept = names(model.ranks.at(0).gpu);
    ASSERT_LE(kept.size(), count);
    EXPECT_TRUE(std::equal(kept.begin(), kept.end(), all.begin()));
    EXPECT_EQ(health(HealthCode::truncated), 1);
    partial_reads += !kept.empty();
  }
  EXPECT_GT(partial_reads, 0);
}

TEST_F(NsightExport, DamagedPageEndsOnlyItsTable) {
  calls("(1, 2, $A, 1, 'cudaMalloc')");
  kernels(counting(2000, "n * 10, n * 10 + 5, $A, 0, 7, n, 'k'"));
  std::string bytes = folder.read("export");
  constexpr std::size_t page_size = 4096;
  bytes.replace(bytes.size() - page_size, page_size, page_size, '\xff');
  folder.write("export", bytes);
  const trace::RankEvents& rank = load();
  EXPECT_EQ(rank.spans.size(), 1);
  EXPECT_THAT(rank.gpu.size(), testing::AllOf(testing::Gt(1500), testing::Lt(2000)));
  EXPECT_EQ(health(HealthCode::dropped), 1);
}

TEST_F(NsightExport, ProcessesHaveALimit) {
  ranges(counting(nsight::max_processes + 1, "1, 2, n << 24, 'r'"));
  EXPECT_THAT(error(), HasSubstr("more processes than the limit"));
}

TEST_F(NsightExport, ThreadsHaveALimit) {
  ranges(counting(nsight::max_threads + 1, "1, 2, $A + n, 'r'"));
  EXPECT_THAT(error(), HasSubstr("more threads than the limit"));
}

TEST_F(NsightExport, GpusHaveALimit) {
  kernels(counting(nsight::max_devices + 1, "1, 2, $A, n, 7, n, 'k'"));
  EXPECT_THAT(error(), HasSubstr("more GPUs than the limit"));
}

TEST_F(NsightExport, LongNameIsShortenedAndAHugeValueRefused) {
  ranges("(1, 2, $A, hex(zeroblob(100000)))");
  EXPECT_EQ(names(load().spans).at(0).size(), nsight::max_name_bytes);
  run("UPDATE NVTX_EVENTS SET text = zeroblob(" + std::to_string(nsight::max_value_bytes + 1) +
      ')');
  EXPECT_THAT(error(), HasSubstr("larger than the limit"));
}

TEST_F(NsightExport, TableCannotYieldMoreThanTheFileHolds) {
  table("NVTX_EVENTS", "start, end, globalTid", counting(1000, "1, 2, 3"));
  run("ALTER TABLE NVTX_EVENTS ADD COLUMN text DEFAULT '" + std::string(10000, 'x') + "'");
  EXPECT_THAT(error(), HasSubstr("yields more than the file can hold"));
}

}  // namespace
}  // namespace stepscope::importers
