#include "tests/engine/operators/reference.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace stepscope::test {

std::size_t Values::offset_of(const Index& index) const {
  const std::size_t skipped = index.size() - shape.size();
  std::size_t offset = 0;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] != 1) offset = offset * shape[dim] + index.at(skipped + dim);
  }
  return offset;
}

void for_each_index(const Index& shape, const std::function<void(const Index&)>& visit) {
  if (std::ranges::count(shape, 0) > 0) return;
  Index index(shape.size());
  while (true) {
    visit(index);
    std::size_t dim = shape.size();
    for (; dim > 0 && ++index[dim - 1] == shape[dim - 1]; --dim) index[dim - 1] = 0;
    if (dim == 0) return;
  }
}

Values tabulate(const Index& shape, const Formula& formula) {
  Values values{.shape = shape};
  for_each_index(shape, [&](const Index& index) { values.data.push_back(formula(index)); });
  return values;
}

double total(const Index& shape, const Formula& formula) {
  return sum_of(tabulate(shape, formula).data);
}

Reference pointwise(const std::function<double(double, double, double)>& function) {
  return [function](Arguments in) {
    in.resize(3, Values{{}, {0}});
    Index shape;
    for (const Values& values : in) {
      while (shape.size() < values.shape.size()) shape.insert(shape.begin(), 1);
      auto held = shape.end() - values.shape.size();
      for (const std::int64_t size : values.shape) {
        if (size != 1) *held = size;
        ++held;
      }
    }
    return tabulate(shape, [&](const Index& i) { return function(in[0](i), in[1](i), in[2](i)); });
  };
}

Reference by_index(const Index& shape,
                   const std::function<double(const Arguments&, const Index&)>& formula) {
  return [=](const Arguments& in) {
    return tabulate(shape, [&](const Index& index) { return formula(in, index); });
  };
}

Reference constant(const Index& shape, const std::vector<double>& data) {
  return [=](const Arguments&) { return Values{shape, data}; };
}

Values fold(const Values& input, const Index& kept, const Fold& function) {
  Values result = tabulate(kept, [](const Index&) { return 0; });
  std::vector<std::vector<double>> groups(result.data.size());
  for_each_index(input.shape,
                 [&](const Index& i) { groups[result.offset_of(i)].push_back(input(i)); });
  std::ranges::transform(groups, result.data.begin(), function);
  return result;
}

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

double mean_of(const std::vector<double>& values) { return sum_of(values) / values.size(); }

double squared_distances(const std::vector<double>& values) {
  const double mean = mean_of(values);
  double sum = 0;
  for (const double value : values) sum += (value - mean) * (value - mean);
  return sum;
}

double log_sum_exp(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += std::exp(value);
  return std::log(sum);
}

}  // namespace stepscope::test
