// For the engine's own use: finds the tensors in what a user's function takes or returns.
#pragma once

#include <stepscope/tensor.hpp>

#include <tuple>
#include <type_traits>
#include <vector>

namespace stepscope::engine {

template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };  // NOLINT(modernize-type-traits)

// Looks inside vectors, pairs, tuples and arrays, and passes over everything else.
template <class... Values>
std::vector<Tensor> tensors_in(const Values&... values) {
  std::vector<Tensor> found;
  [[maybe_unused]] const auto append = [&found]<class T>(const T& value) {
    if constexpr (std::is_base_of_v<Tensor, T>) {
      found.push_back(value);
    } else if constexpr (std::is_same_v<T, std::vector<Tensor>>) {
      found.insert(found.end(), value.begin(), value.end());
    } else if constexpr (TupleLike<T>) {
      const auto inner = std::apply([](const auto&... part) { return tensors_in(part...); }, value);
      found.insert(found.end(), inner.begin(), inner.end());
    }
  };
  (append(values), ...);
  return found;
}

}  // namespace stepscope::engine
