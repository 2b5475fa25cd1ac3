#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace stepscope::analyzer {

// The first of the points that lies after that time. A replay asks for nearly the same time again
// and again, so the search widens from where this thread's last one ended.
template <class Point>
auto first_after(const std::vector<Point>& points, std::int64_t time_ns) {
  thread_local std::ptrdiff_t last_found = 0;
  const auto begin = points.begin();
  std::ptrdiff_t low = std::min(last_found, std::ssize(points));
  std::ptrdiff_t high = low;
  for (std::ptrdiff_t reach = 1; low > 0 && begin[low - 1].time_ns > time_ns; reach *= 4)
    low = std::max<std::ptrdiff_t>(low - reach, 0);
  for (std::ptrdiff_t reach = 1; high < std::ssize(points) && begin[high].time_ns <= time_ns;
       reach *= 4)
    high = std::min(high + reach, std::ssize(points));
  const auto found =
      std::ranges::upper_bound(begin + low, begin + high, time_ns, {}, &Point::time_ns);
  last_found = found - begin;
  return found;
}

}  // namespace stepscope::analyzer
