// Runs a program on one tile at a time, so that only its inputs and outputs leave the cache.
#include <algorithm>
#include <optional>
#include <vector>

#include "engine/cpu/cpu_backend.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/tiles.h"

namespace stepscope::engine::cpu {
namespace {

// A program holds a dozen tiles at once, and they should all fit in the first-level cache.
constexpr std::int64_t short_tile_size = tile_size / 2;

struct alignas(64) Tile {
  float values[short_tile_size];
};

// Gives each value a tile. A result takes one over from a value that is no longer needed.
std::vector<int> assign_tiles(const Program& program) {
  std::vector<int> last_reader(program.value_count());
  for (int value = program.first_result(); const auto& instruction : program.instructions) {
    for (const int operand : instruction.operands) last_reader[operand] = value;
    ++value;
  }
  std::vector<int> tiles;
  std::vector<int> holders;
  for (int value = 0; value < program.value_count(); ++value) {
    const auto is_spent = [&](int holder) {
      return holder >= program.first_result() && last_reader[holder] <= value;
    };
    auto holder = std::ranges::find_if(holders, is_spent);
    if (holder == holders.end()) holder = holders.insert(holder, value);
    *holder = value;
    tiles.push_back(static_cast<int>(holder - holders.begin()));
  }
  return tiles;
}

void round_to(DType dtype, float* values, std::int64_t count) {
  Tile narrow;
  const Tiles<float> stored{
      {Layout::contiguous(dtype, {count}), reinterpret_cast<std::byte*>(narrow.values)}, {0}};
  stored.store(0, count, values);
  stored.load(0, count, values);
}

class TiledProgram {
 public:
  TiledProgram(const Program& program, Arrays inputs, Arrays outputs)
      : program_{program}, total_{outputs.front().numel()}, tile_of_{assign_tiles(program)} {
    const Shape order = outputs.front().memory_order();
    inputs_.reserve(inputs.size());
    for (const Array& input : inputs) {
      inputs_.emplace_back(input.seen_as(input.broadcast_to(outputs.front().shape)), order);
      note_if_dense(inputs_.back());
    }
    stages_.reserve(program.instructions.size());
    for (const Program::Instruction& instruction : program.instructions) {
      stages_.push_back({.instruction = instruction, .kernel = real_kernel(instruction.function)});
    }
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      Stage& stage = stages_[program.outputs[index] - program.first_result()];
      note_if_dense(stage.output.emplace(outputs[index], order));
    }
  }

  void run() const {
    parallel_for(ceil_div(total_, short_tile_size), short_tile_size * std::ssize(stages_),
                 [this](auto begin, auto end) {
                   run_elements(begin * short_tile_size, std::min(end * short_tile_size, total_));
                 });
  }

 private:
  struct Stage {
    Program::Instruction instruction;
    TileKernel<float> kernel;
    std::optional<Tiles<float>> output{};
  };

  void run_elements(std::int64_t begin, std::int64_t end) const {
    thread_local std::vector<Tile> workspace;
    workspace.resize(std::max<std::size_t>(workspace.size(), std::ranges::max(tile_of_) + 1));
    Tile* const tiles = workspace.data();
    std::vector<const float*> values(tile_of_.size());
    for (int value = program_.input_count; const float constant : program_.constants) {
      float* const tile = tiles[tile_of_[value]].values;
      std::fill_n(tile, std::min(short_tile_size, end - begin), constant);
      values[value++] = tile;
    }
    for (std::int64_t first = begin; first < end; first += short_tile_size) {
      run_tile(first, std::min(short_tile_size, end - first), tiles, values);
    }
  }

  void run_tile(std::int64_t first, std::int64_t count, Tile* tiles,
                std::span<const float*> values) const {
    for (int value = 0; value < program_.input_count; ++value) {
      values[value] = inputs_[value].load(first, count, tiles[tile_of_[value]].values);
    }
    for (int value = program_.first_result(); const Stage& stage : stages_) {
      float* const tile = tiles[tile_of_[value]].values;
      float* const result = stage.output ? stage.output->place(first, tile) : tile;
      const auto [a, b, c] = stage.instruction.operands;
      prefetch(first + short_tile_size, value - program_.first_result());
      stage.kernel(values[a], values[b], values[c], result, count);
      if (stage.instruction.dtype != DType::f32) round_to(stage.instruction.dtype, result, count);
      if (stage.output) stage.output->store(first, count, result);
      values[value++] = result;
    }
  }

  // Each stage asks for its share of the next tile, so that memory works while the stages compute.
  void prefetch(std::int64_t first, std::int64_t stage) const {
    constexpr std::int64_t line_size = 16;
    const std::int64_t share =
        line_size * ceil_div(short_tile_size / line_size, std::ssize(stages_));
    const std::int64_t end =
        std::min({first + (stage + 1) * share, first + short_tile_size, total_});
    for (const float* const array : dense_arrays_) {
      for (std::int64_t next = first + stage * share; next < end; next += line_size) {
        __builtin_prefetch(array + next);
      }
    }
  }

  void note_if_dense(const Tiles<float>& array) {
    if (const float* const data = array.place(0, nullptr)) dense_arrays_.push_back(data);
  }

  const Program& program_;
  std::int64_t total_;
  std::vector<int> tile_of_;
  std::vector<Tiles<float>> inputs_;
  std::vector<Stage> stages_;
  std::vector<const float*> dense_arrays_;
};

}  // namespace

void CpuBackend::run_program(const Program& program, Arrays inputs, Arrays outputs) {
  TiledProgram{program, inputs, outputs}.run();
}

}  // namespace stepscope::engine::cpu
