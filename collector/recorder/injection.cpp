#include "collector/recorder/injection.h"

#include <cstdlib>

#include "collector/recorder/plug_ins.h"

namespace stepscope::recorder {

Injection plan_injection(const Injector& injector) {
  const std::string name = injector.variable;
  const char* chosen = std::getenv(injector.variable);
  if (chosen != nullptr && *chosen != '\0') {
    if (std::filesystem::path{chosen}.filename() == plug_in_file_name(injector.plug_in)) return {};
    return {.conflict = name + " is already set to " + chosen +
                        " and is left so; unset it to record " + std::string{injector.subject}};
  }
  const auto plug_in = find_plug_in(injector.plug_in);
  return {.variable = plug_in ? name + '=' + plug_in->string() : ""};
}

}  // namespace stepscope::recorder
