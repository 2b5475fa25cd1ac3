#pragma once

#include <string>
#include <tuple>
#include <unordered_map>

#include "exporters/formats/chrome/event_list.h"
#include "trace/model/catalog.h"

namespace stepscope::exporters::chrome {

// What we know of a site beyond its name.
Members facts_of(const trace::Catalog& catalog, const trace::Site& site);

// The arguments that many events have in common, worded once.
class Descriptions {
 public:
  explicit Descriptions(const trace::Catalog& catalog) : catalog_{catalog} {}

  const std::string& of(trace::SiteId site, trace::ArgumentsId arguments, trace::TextId module);

 private:
  using Key = std::tuple<trace::SiteId, trace::ArgumentsId, trace::TextId>;
  struct Hash {
    std::size_t operator()(const Key& key) const noexcept {
      const auto [site, arguments, module] = key;
      return static_cast<std::size_t>(site) << 42U ^ static_cast<std::size_t>(module) << 21U ^
             static_cast<std::size_t>(arguments);
    }
  };

  const trace::Catalog& catalog_;
  std::unordered_map<Key, std::string, Hash> known_;
};

}  // namespace stepscope::exporters::chrome
