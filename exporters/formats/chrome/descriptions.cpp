#include "exporters/formats/chrome/descriptions.h"

#include <algorithm>
#include <array>

#include "exporters/formats/chrome/foreign_json.h"

namespace stepscope::exporters::chrome {
namespace {

using trace::Kind;

constexpr auto pytorch_dtypes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"f32", "float"},
    {"f64", "double"},
    {"f16", "c10::Half"},
    {"bf16", "c10::BFloat16"},
    {"i64", "long int"},
    {"i32", "int"},
    {"i16", "short int"},
    {"i8", "signed char"},
    {"u8", "unsigned char"},
});

Json input_types(std::string_view dtypes) {
  Json types = parse(dtypes);
  if (!types.is_array()) return {};
  for (Json& type : types) {
    for (const auto& [ours, theirs] : pytorch_dtypes) {
      if (type.is_string() && type.get_ref<const std::string&>() == ours) type = theirs;
    }
  }
  return types;
}

std::string extra_members(std::string_view text, Kind kind) {
  Json extra = parse_object(text);
  for (const char* key : {"External id", "correlation", "Sequence number", "stepscope"})
    extra.erase(key);
  if (trace::is_on_gpu(kind)) {
    extra.erase("device");
    extra.erase("stream");
  } else if (const auto stream = extra.find("stream"); stream != extra.end()) {
    // Holistic Trace Analysis takes whatever has a stream for work on the GPU.
    Json id = *stream;
    extra.erase("stream");
    extra["on stream"] = std::move(id);
  }
  const std::string object = compact(extra);
  return object.substr(1, object.size() - 2);
}

}  // namespace

Members facts_of(const trace::Catalog& catalog, const trace::Site& site) {
  Members facts;
  facts.text("kind", name_of(site.kind))
      .text("role", name_of(site.role))
      .text("precision", name_of(site.precision))
      .text("file", catalog[site.file]);
  if (site.line != 0) facts.number("line", site.line);
  return facts;
}

const std::string& Descriptions::of(trace::SiteId site_id, trace::ArgumentsId arguments_id,
                                    trace::TextId module) {
  constexpr std::size_t most_known = 100'000;
  if (known_.size() > most_known) known_.clear();
  const auto [entry, is_new] = known_.try_emplace({site_id, arguments_id, module});
  if (!is_new) return entry->second;

  const trace::Site& site = catalog_[site_id];
  const trace::Arguments& arguments = catalog_[arguments_id];
  std::string stack{catalog_[arguments.stack]};
  std::ranges::replace(stack, '\n', ';');
  entry->second = Members{}
                      .append(extra_members(catalog_[arguments.extra], site.kind))
                      .json("Input Dims", compact(parse(catalog_[arguments.shapes])))
                      .json("Input type", compact(input_types(catalog_[arguments.dtypes])))
                      .text("Call stack", stack)
                      .number("flops", arguments.flops)
                      .number("bytes", arguments.bytes)
                      .object("stepscope", facts_of(catalog_, site)
                                               .text("module", catalog_[module])
                                               .text("forward", catalog_[arguments.forward]))
                      .str();
  return entry->second;
}

}  // namespace stepscope::exporters::chrome
