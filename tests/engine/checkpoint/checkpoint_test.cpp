#include <stepscope/engine.hpp>

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>

#include "tests/engine/expect_error.h"
#include "tests/support/temporary_folder.h"

namespace stepscope {
namespace {

namespace fs = std::filesystem;

class Checkpoint : public testing::Test {
 protected:
  void expect_refusal(const std::string& cause) const {
    EXPECT_ERROR(checkpoint::load(file), "checkpoint::load: " + file.string() + ": " + cause);
  }

  // Writes a file with this header and eight bytes of data.
  void expect_refusal_of(const std::string& header, const std::string& cause) const {
    std::string size(8, '\0');
    size[0] = static_cast<char>(header.size());
    std::ofstream{file} << size << header << "12345678";
    expect_refusal(cause);
  }

  test::TemporaryFolder folder;
  fs::path file = folder / "model.safetensors";
};

struct Trainer {
  nn::Sequential model{nn::Linear{2, 3}, nn::BatchNorm{3}, nn::Tanh{}};
  optim::Adam adam{model.parameters(), {.learning_rate = 0.1}};

  float step() {
    adam.zero_grad();
    const Tensor loss = mse_loss(model(tensor({1, 2, 3, 5, 0, 1}, {3, 2})), eye(3));
    loss.backward();
    adam.step();
    return loss.item();
  }
};

TEST_F(Checkpoint, KeepsValuesShapesDTypesAndMetadata) {
  const Tensor grid = reshape(arange(6), {2, 3});
  const StateDict saved{{"strided", transpose(grid)}, {"half", to(grid, DType::bf16)},
                        {"mask", grid > 2},           {"scalar", full({}, 2.5)},
                        {"empty", zeros({0, 3})},     {"learnt", nn::Parameter::ones({2})}};
  checkpoint::save(file, saved, {{"epoch", "7"}});
  const StateDict loaded = checkpoint::load(file);
  ASSERT_EQ(loaded.size(), saved.size());
  for (const auto& [name, tensor] : saved) {
    EXPECT_EQ(loaded.at(name).dtype(), tensor.dtype()) << name;
    EXPECT_TRUE(equal(loaded.at(name), tensor)) << name;
  }
  EXPECT_EQ(checkpoint::load_metadata(file), (checkpoint::Metadata{{"epoch", "7"}}));
}

TEST_F(Checkpoint, ARestoredRunGoesOnExactlyAsTheOriginal) {
  Trainer original;
  original.step();
  checkpoint::save(file, original.model, original.adam);
  Trainer restored;
  checkpoint::restore(file, restored.model, restored.adam);
  for (int step = 0; step < 3; ++step) EXPECT_EQ(restored.step(), original.step());
}

TEST_F(Checkpoint, TheModelCanBeRestoredAlone) {
  Trainer original;
  original.step();
  checkpoint::save(file, original.model, original.adam);
  Trainer restored;
  checkpoint::restore(file, restored.model);
  EXPECT_EQ(restored.step(), original.step());
}

TEST_F(Checkpoint, AFailedRestoreChangesNothing) {
  checkpoint::save(file, nn::Linear{2, 3});
  Trainer trainer;
  trainer.step();
  EXPECT_ERROR(checkpoint::restore(file, trainer.model, trainer.adam),
               "checkpoint::restore: " + file.string() + ": load_state_dict: the state has no '0.");
  EXPECT_EQ(trainer.adam.state_dict().at("0.step").item(), 1);
}

TEST_F(Checkpoint, AFailedSaveLeavesTheOldFileAndNothingElse) {
  checkpoint::save(file, StateDict{{"old", ones({1})}});

  // With this limit, and its signal ignored, writing fails as it does on a full disk.
  const auto save_to_a_full_disk = [&] {
    const rlimit small{.rlim_cur = 1000, .rlim_max = 1000};
    setrlimit(RLIMIT_FSIZE, &small);
    std::signal(SIGXFSZ, SIG_IGN);
    try {
      checkpoint::save(file, StateDict{{"new", empty({10'000})}});
    } catch (const std::runtime_error&) {
      std::_Exit(0);
    }
  };
  EXPECT_EXIT(save_to_a_full_disk(), testing::ExitedWithCode(0), "");
  EXPECT_TRUE(checkpoint::load(file).contains("old"));
  EXPECT_EQ(folder.file_count(), 1);
}

TEST_F(Checkpoint, SaysWhyItCannotWrite) {
  const fs::path nowhere = folder / "absent" / "model";
  EXPECT_ERROR(checkpoint::save(nowhere, StateDict{}),
               "checkpoint::save: " + nowhere.string() + ": No such file");
  EXPECT_ERROR(checkpoint::save(file.parent_path(), StateDict{}),
               "checkpoint::save: " + file.parent_path().string() + ": it is not a file");
}

TEST_F(Checkpoint, RefusesAMissingOrForeignFile) {
  expect_refusal("No such file");
  std::ofstream{file} << "A shopping list";
  expect_refusal("it is not a safetensors file");
}

TEST_F(Checkpoint, RefusesAFileThatIsCutAnywhere) {
  checkpoint::save(file, nn::Linear{2, 1});
  for (auto size = fs::file_size(file); size-- > 0;) {
    fs::resize_file(file, size);
    expect_refusal(size < 8 ? "it is too short" : "it is cut short");
  }
}

TEST_F(Checkpoint, RefusesAHeaderThatIsNotTrue) {
  const auto entry = [](const std::string& dtype, const std::string& shape, const char* offsets) {
    return R"({"x":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" +
           offsets + "}}";
  };
  expect_refusal_of("{", "its header is not a JSON object");
  expect_refusal_of(R"({"x":3})", R"(tensor "x" has no dtype)");
  expect_refusal_of(R"({"__metadata__":{"a":1}})", "its metadata is not a map of strings");
  expect_refusal_of(entry("F64", "[1]", "[0,8]"), R"(tensor "x" is "F64"; the engine has F32)");
  expect_refusal_of(entry("F32", "[-2]", "[0,8]"),
                    R"(tensor "x" needs up to 8 sizes as its shape)");
  expect_refusal_of(entry("F32", "[2]", "[0]"), R"(tensor "x" needs two data_offsets)");
  expect_refusal_of(entry("F32", "[3]", "[0,8]"), R"(tensor "x" has 8 bytes, but f32[3] takes 12)");
  expect_refusal_of(entry("F32", "[4294967296,4294967296]", "[0,0]"),
                    R"(tensor "x" is impossibly)");
  expect_refusal_of(entry("F32", "[1]", "[4,8]"), R"(tensor "x" does not start where)");
  expect_refusal_of(entry("F32", "[1]", "[0,4]"), "it is too long");
}

TEST_F(Checkpoint, KeepsALinkAndItsTargetsPermissions) {
  fs::permissions(folder.write("weights", "old"), fs::perms::owner_all);
  fs::create_symlink("weights", folder / "latest");
  checkpoint::save(folder / "latest", StateDict{{"x", ones({1})}});
  EXPECT_EQ(checkpoint::load(folder / "weights").size(), 1U);
  EXPECT_EQ(fs::status(folder / "weights").permissions(), fs::perms::owner_all);
}

}  // namespace
}  // namespace stepscope
