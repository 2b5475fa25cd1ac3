#pragma once

#include <stepscope/random.hpp>

namespace stepscope::engine {

// While one lives, `generator` is this thread's default generator.
class GeneratorScope {
 public:
  explicit GeneratorScope(Generator& generator);
  ~GeneratorScope();
  GeneratorScope(const GeneratorScope&) = delete;
  GeneratorScope& operator=(const GeneratorScope&) = delete;

 private:
  Generator* outer_;
};

}  // namespace stepscope::engine
