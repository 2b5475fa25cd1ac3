#include "engine/cpu/primitive.h"

#include <omp.h>

#include <array>
#include <map>
#include <memory>
#include <optional>

#include "engine/core/errors.h"
#include "engine/cpu/staging.h"

namespace stepscope::engine::cpu {
namespace {

constexpr std::size_t max_cached_plans = 1024;

// Small products would otherwise spend a quarter of a step's allocations on their scratchpads.
struct alignas(64) Workspace {
  std::array<std::byte, std::size_t{256} << 10> bytes;
};

// A primitive with all that is needed to run it, made once. Only pointers change between runs.
class Plan {
 public:
  Plan(const PrimitiveCall& call, const dnnl::engine& engine) {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    if (call.precision == MatmulPrecision::tf32)
      attributes.set_fpmath_mode(dnnl::fpmath_mode::tf32);
    const dnnl::primitive_desc_base description = call.describe(engine, attributes);
    primitive_ = dnnl::primitive{description.get()};
    const auto unbound = [&](const dnnl::memory::desc& layout) {
      return dnnl::memory{layout, engine, DNNL_MEMORY_NONE};
    };
    scratchpad_ = unbound(description.scratchpad_desc());
    scratchpad_bytes_ = static_cast<std::int64_t>(description.scratchpad_desc().get_size());
    bound_.push_back({DNNL_ARG_SCRATCHPAD, scratchpad_.get()});

    for (const Argument& argument : call.arguments) {
      if (!argument.array) continue;
      const dnnl::memory::desc given = strided_descriptor(*argument.array);
      const dnnl::memory::desc wanted = description.query_md(dnnl::query::exec_arg_md, argument.id);
      Slot& slot = slots_.emplace_back(unbound(given));
      if (wanted != given) {
        slot.reordered = unbound(wanted);
        slot.reordered_bytes = static_cast<std::int64_t>(wanted.get_size());
        const bool is_output = &argument == call.arguments.end() - 1;
        slot.reorder = is_output ? dnnl::reorder{slot.reordered, slot.given}
                                 : dnnl::reorder{slot.given, slot.reordered};
      }
      bound_.push_back({argument.id, (slot.reorder ? slot.reordered : slot.given).get()});
    }
  }

  void run(const PrimitiveCall& call, const dnnl::stream& stream, Workspace& workspace) {
    std::array<std::optional<Scratch>, 4> reordered;
    std::size_t index = 0;
    for (const Argument& argument : call.arguments) {
      if (!argument.array) continue;
      Slot& slot = slots_[index];
      const Array& array = *argument.array;
      slot.given.set_data_handle(array.memory + array.offset * size_of(array.dtype));
      if (slot.reorder) {
        slot.reordered.set_data_handle(reordered.at(index).emplace(slot.reordered_bytes).data());
        if (&slot != &slots_.back()) slot.reorder.execute(stream, slot.given, slot.reordered);
      }
      ++index;
    }
    std::optional<Scratch> scratch;
    if (scratchpad_bytes_ > std::ssize(workspace.bytes)) scratch.emplace(scratchpad_bytes_);
    scratchpad_.set_data_handle(scratch ? scratch->data() : workspace.bytes.data());
    // The C call takes the arguments as they are, where the C++ one would rebuild them.
    dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive_.get(), stream.get(),
                                                   static_cast<int>(bound_.size()), bound_.data()),
                            "could not run a primitive");
    Slot& output = slots_.back();
    if (output.reorder) output.reorder.execute(stream, output.reordered, output.given);
  }

 private:
  struct Slot {
    dnnl::memory given;
    dnnl::memory reordered;
    std::int64_t reordered_bytes = 0;
    dnnl::reorder reorder;
  };

  dnnl::primitive primitive_;
  dnnl::memory scratchpad_;
  std::int64_t scratchpad_bytes_;
  std::vector<Slot> slots_;
  std::vector<dnnl_exec_arg_t> bound_;
};

struct PlanCache {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  std::map<std::vector<std::int64_t>, Plan> plans;
  std::vector<std::int64_t> key;
  std::unique_ptr<Workspace> workspace = std::make_unique<Workspace>();

  Plan& plan_for(const PrimitiveCall& call, int threads) {
    key.assign(call.settings.begin(), call.settings.end());
    key.insert(key.end(), {threads, static_cast<int>(call.precision)});
    for (const auto& [id, array] : call.arguments) {
      if (!array) continue;
      key.insert(key.end(), {id, static_cast<int>(array->dtype), array->rank()});
      key.insert(key.end(), array->shape.begin(), array->shape.end());
      key.insert(key.end(), array->strides.begin(), array->strides.end());
    }
    if (plans.size() == max_cached_plans) plans.clear();
    return plans.try_emplace(key, call, engine).first->second;
  }
};

}  // namespace

void run_primitive(const PrimitiveCall& call) {
  // oneDNN uses as many threads as OpenMP gives the calling one.
  const int threads = get_num_threads();
  if (omp_get_max_threads() != threads) omp_set_num_threads(threads);
  try {
    thread_local PlanCache cache;
    cache.plan_for(call, threads).run(call, cache.stream, *cache.workspace);
  } catch (const dnnl::error& error) {
    reject<std::runtime_error>("oneDNN failed on shape {}: {}",
                               call.arguments.begin()->array->shape, error.what());
  }
}

DType product_dtype(DType dtype) {
  // Each of oneDNN's instruction sets has the bits of those that it extends.
  constexpr auto needed = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
  static const bool has_bf16 =
      (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
  return dtype == DType::bf16 && has_bf16 ? DType::bf16 : DType::f32;
}

dnnl::memory::data_type data_type_of(DType dtype) {
  return dtype == DType::bf16 ? dnnl::memory::data_type::bf16 : dnnl::memory::data_type::f32;
}

dnnl::memory::desc strided_descriptor(const Layout& layout) {
  return {{layout.shape.begin(), layout.shape.end()},
          data_type_of(layout.dtype),
          dnnl::memory::dims{layout.strides.begin(), layout.strides.end()}};
}

}  // namespace stepscope::engine::cpu
