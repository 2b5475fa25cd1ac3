#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "importers/chrome/groups.h"
#include "importers/json/value.h"
#include "trace/model/catalog.h"

namespace stepscope::importers::chrome {

// Gathers what a trace says of its job and its GPUs, which may come after the events.
class Header {
 public:
  void read(std::string_view key, json::Value value);
  // Runtime calls tell the vendor where the header does not.
  void note_runtime_call(std::string_view name);

  Groups& groups() { return groups_; }
  std::optional<std::int64_t> rank() const {
    return source_.world_size == trace::absent ? std::nullopt : std::optional{source_.rank};
  }
  // Such a file says outright what we conclude from PyTorch's.
  bool is_own_export() const { return !own_facts_.empty(); }
  json::Value own_facts() const { return json::Value{own_facts_}; }
  const std::string& own_accelerator_type() const { return own_accelerator_type_; }
  // `type` is that of the devices that the header describes.
  void apply(trace::Catalog& catalog, trace::SourceId source, std::string_view type) const;

 private:
  void read_device(json::Value properties);

  trace::Source source_;
  std::map<std::int64_t, trace::Device> gpus_;
  Groups groups_;
  std::string vendor_;
  std::string own_facts_;
  std::string own_accelerator_type_ = "cuda";
  // Without it, a rank is taken from the top level, where damage or the user may have put it.
  bool has_distributed_info_ = false;
};

}  // namespace stepscope::importers::chrome
