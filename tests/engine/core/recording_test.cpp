// What the engine tells the probe, read back from a real trace.
#include <gmock/gmock.h>
#include <sqlite3.h>
#include <unistd.h>
#include <stepscope/ops.hpp>
#include <stepscope/recorder.hpp>

#include <filesystem>

namespace stepscope {
namespace {

using testing::ElementsAre;

class Recorded : public testing::Test {
 protected:
  ~Recorded() override { std::filesystem::remove(path); }

  // Each row with its columns joined by '|'.
  std::vector<std::string> query(const char* sql) const {
    sqlite3* database = nullptr;
    sqlite3_open_v2(path.c_str(), &database, SQLITE_OPEN_READONLY, nullptr);
    std::vector<std::string> rows;
    const auto collect = [](void* into, int count, char** values, char**) {
      std::string& row = static_cast<std::vector<std::string>*>(into)->emplace_back();
      for (int column = 0; column < count; ++column) {
        row.append(column > 0 ? "|" : "").append(values[column] ? values[column] : "");
      }
      return 0;
    };
    EXPECT_EQ(sqlite3_exec(database, sql, collect, &rows, nullptr), SQLITE_OK)
        << sqlite3_errmsg(database);
    sqlite3_close(database);
    return rows;
  }

  std::filesystem::path path =
      testing::TempDir() + "engine-" + std::to_string(getpid()) + ".sqlite";
  Tensor batch = ones({2, 3});
  Tensor weight = ones({5, 3}, {.requires_grad = true});
};

TEST_F(Recorded, OperatorsHaveTheirShapesAndCosts) {
  const Tensor images = ones({1, 2, 4, 4}, {DType::bf16});
  const Tensor kernel = ones({3, 2, 3, 3}, {DType::bf16});
  Recording recording{path};
  relu(transpose(linear(batch, weight)));
  conv2d(images, kernel);
  recording.stop();
  EXPECT_THAT(query("SELECT name, role, replace(shapes, ' ', ''), flops, bytes FROM spans "
                    "ORDER BY start_ns"),
              ElementsAre("linear|matmul|[[2,3],[5,3]]|60|124", "transpose|view|[[2,5]]|0|0",
                          "relu|elementwise|[[5,2]]|10|80",
                          "conv2d|convolution|[[1,2,4,4],[3,2,3,3]]|432|196"));
  EXPECT_THAT(query("SELECT name FROM spans WHERE dtypes LIKE '%bf16%'"), ElementsAre("conv2d"));
}

TEST_F(Recorded, BackwardOperatorsNameTheirForwardOnes) {
  Recording recording{path};
  sum(relu(linear(batch, weight))).backward();
  recording.stop();
  EXPECT_THAT(query("SELECT name, forward FROM spans WHERE kind = 'backward' ORDER BY start_ns"),
              ElementsAre("sum_backward|sum", "relu_backward|relu", "linear_backward|linear"));
  EXPECT_THAT(query("SELECT name FROM spans WHERE role = 'backward_pass'"),
              ElementsAre("backward"));
  EXPECT_THAT(query("SELECT sum(flops) FROM spans WHERE role = 'matmul'"), ElementsAre("120"));
}

TEST_F(Recorded, AllocationsHaveTheirChangesOfRole) {
  Recording recording{path};
  sum(linear(batch, weight)).backward();
  recording.stop();
  EXPECT_THAT(query("SELECT bytes, first_category, category, preexisting, end_ns IS NULL "
                    "FROM allocations WHERE category <> 'temporary' AND bytes > 4 "
                    "ORDER BY bytes, category"),
              ElementsAre("24|temporary|input|1|1", "40|activation|activation|0|0",
                          "60|autograd_detail|gradient|0|1", "60|parameter|parameter|1|1"));
}

TEST_F(Recorded, AnOperatorThatThrowsClosesItsSpan) {
  const Tensor index = full({1}, 9);
  Recording recording{path};
  EXPECT_THROW(embedding(index, weight), std::out_of_range);
  exp(batch);
  recording.stop();
  EXPECT_THAT(query("SELECT name FROM spans WHERE start_ns + duration_ns <= "
                    "(SELECT start_ns FROM spans WHERE name = 'exp') ORDER BY start_ns"),
              ElementsAre("embedding", "gather"));
}

}  // namespace
}  // namespace stepscope
