#include <optional>

#include "engine/cpu/cpu_backend.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/tiles.h"

namespace stepscope::engine::cpu {
namespace {

template <class T>
T value_of(Scalar constant) {
  return std::is_same_v<T, float> ? static_cast<T>(constant.real())
                                  : static_cast<T>(constant.integer());
}

// One function over whole arrays, in the order of the output's memory.
template <class T>
class TiledMap {
 public:
  TiledMap(Function function, std::span<const Source> sources, const Array& output)
      : kernel_{function == Function::copy ? nullptr : tile_kernel<T>(function)},
        sources_{sources},
        total_{output.numel()},
        order_{output.memory_order()},
        output_{output, order_} {
    for (std::size_t place = 0; place < sources.size(); ++place) {
      if (const Array* const array = sources[place].array) {
        inputs_[place].emplace(array->seen_as(array->broadcast_to(output.shape)), order_);
      }
    }
  }

  void run() const {
    parallel_for(ceil_div(total_, tile_size), tile_size, [this](auto begin, auto end) {
      run_elements(begin * tile_size, std::min(end * tile_size, total_));
    });
  }

 private:
  void run_elements(std::int64_t begin, std::int64_t end) const {
    alignas(64) T buffers[4][tile_size];
    for (std::size_t place = 0; place < sources_.size(); ++place) {
      if (inputs_[place]) continue;
      std::fill_n(buffers[place], std::min(tile_size, end - begin),
                  value_of<T>(sources_[place].constant));
    }
    for (std::int64_t first = begin; first < end; first += tile_size) {
      const std::int64_t count = std::min(tile_size, end - first);
      T* const result = output_.place(first, buffers[3]);
      const auto operand = [&](std::size_t place, T* buffer) -> const T* {
        return inputs_[place] ? inputs_[place]->load(first, count, buffer) : buffers[place];
      };
      if (!kernel_) {  // A copy loads straight into the output.
        output_.store(first, count, operand(0, result));
        continue;
      }
      const T* const a = operand(0, buffers[0]);
      const T* const b = sources_.size() > 1 ? operand(1, buffers[1]) : a;
      const T* const c = sources_.size() > 2 ? operand(2, buffers[2]) : a;
      kernel_(a, b, c, result, count);
      output_.store(first, count, result);
    }
  }

  TileKernel<T> kernel_;
  std::span<const Source> sources_;
  std::int64_t total_;
  Shape order_;
  Tiles<T> output_;
  std::array<std::optional<Tiles<T>>, 3> inputs_;
};

}  // namespace

void CpuBackend::map(Function function, Domain domain, std::span<const Source> sources,
                     const Array& output) {
  if (domain == Domain::real) {
    TiledMap<float>{function, sources, output}.run();
  } else {
    TiledMap<std::int64_t>{function, sources, output}.run();
  }
}

}  // namespace stepscope::engine::cpu
