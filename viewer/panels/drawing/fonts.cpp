#include "viewer/panels/drawing/fonts.h"

// The assembler takes a file in at once, where a compiler would need seconds for its bytes.
#define STEPSCOPE_EMBED(name, path)                                                                \
  asm(".pushsection .rodata\n" #name "_begin: .incbin \"" path "\"\n" #name "_end:\n.popsection"); \
  extern "C" [[gnu::visibility("hidden")]] const char name##_begin[], name##_end[]

STEPSCOPE_EMBED(regular_font, STEPSCOPE_REGULAR_FONT);
STEPSCOPE_EMBED(bold_font, STEPSCOPE_BOLD_FONT);
STEPSCOPE_EMBED(fallback_font, STEPSCOPE_FALLBACK_FONT);

namespace stepscope::viewer {

std::string_view regular_font() { return {&regular_font_begin[0], &regular_font_end[0]}; }
std::string_view bold_font() { return {&bold_font_begin[0], &bold_font_end[0]}; }
std::string_view fallback_font() { return {&fallback_font_begin[0], &fallback_font_end[0]}; }

}  // namespace stepscope::viewer
