// Turns a function of tensors into graphs that run faster, and tells the recording why it made
// each.
#pragma once

#include <stepscope/nested_tensors.hpp>
#include <stepscope/nn/module.hpp>
#include <stepscope/ops/elementwise.hpp>

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <source_location>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace stepscope {

struct CompileOptions {
  // A call that would need one more variant runs eagerly.
  int max_variants = 8;
  // Whether a dimension whose size changes is left unguarded from then on.
  bool dynamic = true;
  // On a GPU, launch all kernels of a call at once, and likewise those of its backward pass.
  bool cuda_graph = false;
};

struct CompileStats {
  int variants = 0;
  int graph_breaks = 0;
  std::int64_t traces = 0;       // Calls that ran the function to make a graph of it.
  std::int64_t eager_calls = 0;  // Calls that ran it because of a break or the limit.
  std::int64_t cuda_graph_calls = 0;
};

// What all compiled functions can do, whatever they take. Copies share their variants.
class CompiledBase {
 public:
  CompileStats stats() const;
  // Forgets every variant. Call it after changing something that no guard can see.
  void reset() const;

 protected:
  using Arguments = std::span<const Operand>;
  using Body = std::function<std::vector<Tensor>(Arguments)>;

  CompiledBase(std::string name, std::vector<std::string> argument_names,
               const CompileOptions& options, std::source_location where);

  std::vector<Tensor> call(Arguments arguments, const Body& body) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

template <class T>
concept CompiledArgument = std::derived_from<T, Tensor> || std::is_arithmetic_v<T>;

// A function that takes tensors and numbers. It returns nothing, a tensor, or a vector, pair, tuple
// or array of tensors. Several threads may call it at once.
template <class Function>
class Compiled : public CompiledBase {
 public:
  Compiled(std::string name, Function function, std::vector<std::string> argument_names,
           const CompileOptions& options, std::source_location where)
      : CompiledBase{std::move(name), std::move(argument_names), options, where},
        function_{std::make_shared<Function>(std::move(function))} {}

  template <CompiledArgument... Values>
  auto operator()(const Values&... values) const {
    return call_with(std::index_sequence_for<Values...>{}, values...);
  }

 private:
  template <std::size_t... Places, class... Values>
  auto call_with(std::index_sequence<Places...>, const Values&... values) const {
    const auto invoke = [&]([[maybe_unused]] Arguments arguments) {
      return (*function_)(pick(arguments[Places], values)...);
    };
    using Result = decltype(invoke({}));
    const std::array<Operand, sizeof...(Values)> operands{values...};
    std::vector<Tensor> results = call(operands, [&invoke](Arguments arguments) {
      if constexpr (std::is_void_v<Result>) {
        invoke(arguments);
        return std::vector<Tensor>{};
      } else {
        return engine::tensors_in(invoke(arguments));
      }
    });
    if constexpr (!std::is_void_v<Result>) return pack<Result>(std::move(results));
  }

  // The function gets the handles that the tracer chose, and its numbers as they were given.
  template <class T>
  static const auto& pick(const Operand& argument, const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      return value;
    } else {
      return *argument.tensor();
    }
  }

  template <class Result>
  static Result pack(std::vector<Tensor> tensors) {
    if constexpr (std::is_same_v<Result, Tensor>) {
      return std::move(tensors.front());
    } else if constexpr (engine::TupleLike<Result>) {
      return [&]<std::size_t... Places>(std::index_sequence<Places...>) {
        static_assert((std::is_same_v<std::tuple_element_t<Places, Result>, Tensor> && ...),
                      "a compiled function returns only tensors");
        return Result{std::move(tensors[Places])...};
      }(std::make_index_sequence<std::tuple_size_v<Result>>{});
    } else {
      static_assert(std::is_same_v<Result, std::vector<Tensor>>,
                    "a compiled function returns only tensors");
      return tensors;
    }
  }

  std::shared_ptr<Function> function_;
};

// The names are for reports: compile("augment", augment, {"image", "angle"}).
template <class Function>
Compiled<Function> compile(std::string name, Function function,
                           std::vector<std::string> argument_names = {},
                           const CompileOptions& options = {},
                           std::source_location where = std::source_location::current()) {
  return {std::move(name), std::move(function), std::move(argument_names), options, where};
}

// The result refers to the module, which must outlive it.
template <std::derived_from<nn::ModuleBase> Model>
auto compile(Model& module, const CompileOptions& options = {},
             std::source_location where = std::source_location::current()) {
  return compile(
      module.name().empty() ? module.type_name() : module.name(),
      [&module](const auto&... inputs) { return module(inputs...); }, {}, options, where);
}

}  // namespace stepscope
