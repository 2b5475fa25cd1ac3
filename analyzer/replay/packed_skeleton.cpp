// Numbers take seven bits a byte. The collective of each bound is told from that of the one before.
#include "analyzer/replay/packed_skeleton.h"

#include <bit>

namespace stepscope::analyzer {
namespace {

using Bound = Skeleton::Bound;

constexpr std::uint8_t continues = 0x80;
constexpr auto unchanged_bits = std::bit_cast<std::uint64_t>(1.0);

struct Packer {
  void put(std::uint64_t number) {
    for (; number >= continues; number >>= 7) bytes.push_back(number | continues);
    bytes.push_back(number);
  }
  // The sign goes into the lowest bit, so that a small negative number stays short.
  static std::uint64_t folded(std::int64_t number) {
    return (static_cast<std::uint64_t>(number) << 1) ^ static_cast<std::uint64_t>(number >> 63);
  }
  void put(const Skeleton::Moment& moment) {
    put(moment.size());
    for (const auto& [collective, after_ns] : moment) {
      put(collective == Bound::origin ? 0 : folded(collective - previous) + 1);
      if (collective != Bound::origin) previous = collective;
      put(folded(after_ns));
    }
  }

  std::vector<std::uint8_t> bytes;
  std::int64_t previous = 0;
};

struct Unpacker {
  std::uint64_t number() {
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      value |= static_cast<std::uint64_t>(*next % continues) << shift;
      if (*next++ < continues) return value;
    }
  }
  static std::int64_t unfolded(std::uint64_t number) {
    return static_cast<std::int64_t>((number >> 1) ^ -(number & 1));
  }
  Skeleton::Moment moment() {
    Skeleton::Moment bounds(number());
    for (Bound& bound : bounds) {
      if (const std::uint64_t step = number(); step != 0) {
        previous += unfolded(step - 1);
        bound.collective = previous;
      }
      bound.after_ns = unfolded(number());
    }
    return bounds;
  }

  const std::uint8_t* next;
  std::int64_t previous = 0;
};

}  // namespace

PackedSkeleton::PackedSkeleton(const Skeleton& skeleton) {
  Packer packer;
  packer.put(skeleton.has_free_collectives);
  packer.put(skeleton.collectives.size());
  for (const auto& [arrival, keeps] : skeleton.collectives) {
    packer.put(arrival);
    packer.put(std::bit_cast<std::uint64_t>(keeps) ^ unchanged_bits);
  }
  packer.put(skeleton.periods.size());
  for (const auto& [begin, end] : skeleton.periods) {
    packer.put(begin);
    packer.put(end);
  }
  bytes_.assign(packer.bytes.begin(), packer.bytes.end());  // Without its spare room.
}

Skeleton PackedSkeleton::unpack() const {
  Unpacker unpacker{bytes_.data()};
  Skeleton skeleton{.has_free_collectives = unpacker.number() != 0};
  skeleton.collectives.resize(unpacker.number());
  for (auto& [arrival, keeps] : skeleton.collectives) {
    arrival = unpacker.moment();
    keeps = std::bit_cast<double>(unpacker.number() ^ unchanged_bits);
  }
  skeleton.periods.resize(unpacker.number());
  for (Skeleton::Period& period : skeleton.periods) period = {unpacker.moment(), unpacker.moment()};
  return skeleton;
}

}  // namespace stepscope::analyzer
