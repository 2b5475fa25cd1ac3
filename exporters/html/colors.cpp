#include "exporters/html/colors.h"

#include <fmt/format.h>

#include "analyzer/metrics/host/stack_bars.h"
#include "outline/palette.h"

namespace stepscope::exporters {

std::string colors_css() {
  std::string css = ":root {\n";
  for (const analyzer::Part part : analyzer::all_parts)
    css += fmt::format("  --{}: #{:06x};\n", trace::name_of(part), outline::color_of(part));
  return css + "}\n";
}

std::string colors_js() {
  const auto entry = [](auto key, outline::Rgb color) {
    const std::string_view name = trace::name_of(key);
    return fmt::format(R"( "{}": "#{:06x}",)", name.empty() ? "other" : name, color);
  };
  std::string js = fmt::format("const memoryColor = \"#{:06x}\";\n", outline::memory_color);
  js += "const categoryColors = {";
  for (const trace::Category category : outline::stacked_categories)
    js += entry(category, outline::color_of(category));
  js += " };\nconst familyColors = {";
  for (std::size_t at = 0; at < trace::count_of<outline::Family>; ++at) {
    const auto family = static_cast<outline::Family>(at);
    js += entry(family, outline::color_of(family));
  }
  js += " };\nconst stateColors = {";
  for (std::size_t at = 0; at < trace::count_of<trace::ThreadState>; ++at) {
    const auto state = static_cast<trace::ThreadState>(at);
    js += fmt::format(R"( "{}": "#{:06x}",)", analyzer::words_for(state), outline::color_of(state));
  }
  js += " };\nconst roleColors = {";
  for (const auto& [role, color] : outline::roofline_colors) js += entry(role, color);
  return js + " };\n";
}

}  // namespace stepscope::exporters
