// The palette, in the page's own languages.
#pragma once

#include <string>

namespace stepscope::exporters {

// A variable for each part of a step, such as --compute.
std::string colors_css();
// The constants `categoryColors`, `memoryColor`, `familyColors` and `roleColors`.
std::string colors_js();

}  // namespace stepscope::exporters
