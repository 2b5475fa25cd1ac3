// A value over time, with the exact lowest and highest of any stretch, so that no zoom hides a
// peak.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "viewer/model/event_ref.h"

namespace stepscope::viewer {

// Each sample holds until the next.
class Series {
 public:
  // Samples. Of equal ones, the first.
  struct Extremes {
    std::uint32_t lowest = 0;
    std::uint32_t highest = 0;

    bool operator==(const Extremes&) const = default;
  };

  // Times must not fall, and the value must be a number.
  void append(std::int64_t time_ns, double value);

  std::size_t size() const { return values_.size(); }
  std::int64_t time_ns(std::size_t sample) const { return times_ns_[sample]; }
  double value(std::size_t sample) const { return values_[sample]; }

  // The last at or before that time.
  std::optional<std::size_t> sample_at(std::int64_t time_ns) const;
  // Of the samples that hold at any moment of that time.
  std::optional<Extremes> extremes_in(const Interval& time) const;
  // The same for each of many stretches that follow each other, but faster.
  std::vector<std::optional<Extremes>> extremes_in(std::span<const Interval> times) const;
  // Of one or more samples, up to but without `end`.
  Extremes extremes_of(std::size_t first, std::size_t end) const;
  Extremes extremes() const { return extremes_of(0, size()); }

 private:
  static constexpr std::size_t fan_out = 8;

  struct Node {
    double low;
    double high;
    Extremes at;

    void include(const Node& other);
  };

  std::optional<Extremes> extremes_from(std::int64_t start_ns, std::size_t inside,
                                        std::size_t after) const;
  Node node(std::size_t level, std::size_t index) const;
  Node merge(std::size_t level, std::size_t first, std::size_t end, Node into) const;

  std::vector<std::int64_t> times_ns_;
  std::vector<double> values_;
  // The samples are level 0. A node of the next level stands for a full group of this one's.
  std::vector<std::vector<Node>> upper_levels_;
};

}  // namespace stepscope::viewer
