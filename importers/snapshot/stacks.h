// What the frames of an allocation say: who asked for it, and in which part of training.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "importers/pickle/document.h"
#include "trace/model/catalog.h"

namespace stepscope::importers::snapshot {

enum class Setting : std::uint8_t {
  no_frames,
  other,
  transfer,  // tensor.to(), with nothing around it that tells more.
  weights,
  loader,
  forward,
  backward,
  gradient_buckets,
  optimizer,
  zero_grad,
  workspace,
};

struct Stack {
  trace::SiteId owner{};
  trace::TextId module{};
  Setting setting = Setting::no_frames;
};

// Each list of frames and each text is looked at once, however often the pickle refers to it.
class Stacks {
 public:
  Stacks(pickle::Document& document, trace::Catalog& catalog);

  // Of a list of frames, innermost first.
  Stack of(pickle::Value frames);

 private:
  enum class Code : std::uint8_t { native, user, pytorch, library };

  struct File {
    std::string_view operator_of(std::string_view function) const {
      return layer.empty() ? function : layer;
    }

    Code code = Code::native;
    bool defines_modules = false;
    bool defines_optimizer = false;
    bool defines_replicas = false;
    bool loads_data = false;
    std::string_view layer;  // For a module that calls its operator with no frame between.
    std::string path;
  };

  struct Function {
    Setting setting = Setting::other;
    std::string_view name;
    std::string native_operator;
    bool is_softmax = false;
  };

  Stack describe(pickle::Value frames);
  const File& file_of(pickle::Value frame);
  const Function& function_of(pickle::Value frame);
  std::uint32_t line_of(pickle::Value frame) const;
  static Setting setting_of(const File& file, const Function& function, bool is_innermost);

  const pickle::Document& document_;
  trace::Catalog& catalog_;
  pickle::Value filename_key_;
  pickle::Value name_key_;
  pickle::Value line_key_;
  std::unordered_map<std::uint64_t, Stack> stacks_;
  std::unordered_map<pickle::Value, File> files_;
  std::unordered_map<pickle::Value, Function> functions_;
};

}  // namespace stepscope::importers::snapshot
