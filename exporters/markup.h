#pragma once

#include <string>
#include <string_view>

namespace stepscope::exporters {

// Any text, made safe inside an element or a quoted attribute of HTML or XML.
std::string as_markup(std::string_view text);

}  // namespace stepscope::exporters
