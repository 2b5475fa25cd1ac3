// Plain arrays of doubles, in which tests say what an operator should give. No engine code is used.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace stepscope::test {

using Index = std::vector<std::int64_t>;

struct Values {
  Index shape;
  std::vector<double> data;

  // A longer index, or a dimension of size 1, broadcasts.
  double operator()(const Index& index) const { return data.at(offset_of(index)); }
  double& operator()(const Index& index) { return data.at(offset_of(index)); }
  std::size_t offset_of(const Index& index) const;
};

using Arguments = std::vector<Values>;
using Reference = std::function<Values(const Arguments&)>;
using Formula = std::function<double(const Index&)>;

// In row-major order.
void for_each_index(const Index& shape, const std::function<void(const Index&)>& visit);
Values tabulate(const Index& shape, const Formula& formula);
double total(const Index& shape, const Formula& formula);

// Applies a function to up to three arguments, which broadcast. Missing ones are 0.
Reference pointwise(const std::function<double(double, double, double)>& function);
// Each element of the result from a formula of the arguments and its index.
Reference by_index(const Index& shape,
                   const std::function<double(const Arguments&, const Index&)>& formula);
// The same values whatever the arguments.
Reference constant(const Index& shape, const std::vector<double>& data);

using Fold = std::function<double(const std::vector<double>&)>;
// Folds the dimensions that have size 1 in `kept`, and keeps them.
Values fold(const Values& input, const Index& kept, const Fold& function);
double sum_of(const std::vector<double>& values);
double mean_of(const std::vector<double>& values);
double squared_distances(const std::vector<double>& values);  // From their mean, summed.
double log_sum_exp(const std::vector<double>& values);

}  // namespace stepscope::test
