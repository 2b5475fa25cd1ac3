#pragma once

#include <stepscope/probe.h>
#include <stepscope/nested_tensors.hpp>
#include <stepscope/nn/parameter.hpp>
#include <stepscope/state_dict.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace stepscope::nn {

class ModuleBase;

// One named part of a module. Exactly one of the pointers is set.
struct Member {
  Member(std::string label, const ModuleBase& part) : name{std::move(label)}, module{&part} {}
  Member(std::string label, const Parameter& part) : name{std::move(label)}, parameter{&part} {}
  Member(std::string label, const Buffer& part) : name{std::move(label)}, buffer{&part} {}

  std::string name;
  const ModuleBase* module = nullptr;
  const Parameter* parameter = nullptr;
  const Buffer* buffer = nullptr;
};

using Members = std::vector<Member>;

struct LoadOptions {
  // Whether a name that only the module or only the state has is an error.
  bool strict = true;
};

// What all modules can do, whatever their forward takes. To write one, derive from Module.
class ModuleBase {
 public:
  virtual ~ModuleBase() = default;

  // The modules, parameters and buffers directly inside this one.
  virtual Members members() const { return {}; }

  // These reach through every level. A parameter that is listed twice is returned once.
  std::vector<Tensor> parameters() const;
  std::vector<std::pair<std::string, Tensor>> named_parameters() const;
  std::int64_t parameter_count() const;

  // Parameters and buffers by path, and "PATH_mask" for each that is pruned. The tensors share the
  // module's data.
  StateDict state_dict() const;
  // Copies values in, so optimizers stay attached. If it throws, nothing has changed.
  void load_state_dict(const StateDict& state, LoadOptions options = {});

  void train(bool training = true);
  void eval() { train(false); }
  bool is_training() const;

  // Moves every parameter and buffer, with its gradient and pruning mask. Their handles stay valid.
  // A member named `to` would hide the operator from every `forward`.
  void move_to(Device device);

  // Tells several models apart in a trace: "critic.0" in place of "0".
  void set_name(std::string name) { name_ = std::move(name); }
  const std::string& name() const { return name_; }
  // "Sequential" for an nn::Sequential.
  std::string type_name() const;

 protected:
  ModuleBase() = default;
  ModuleBase(const ModuleBase&) = default;
  ModuleBase(ModuleBase&&) = default;
  ModuleBase& operator=(const ModuleBase&) = default;
  ModuleBase& operator=(ModuleBase&&) = default;

 private:
  friend class ModuleScope;

  // It is copied as a bool is. Compiled functions watch it, and may outlive the module.
  struct Flag {
    Flag() = default;
    Flag(const Flag& other) { *value = *other.value; }
    Flag& operator=(const Flag& other);

    std::shared_ptr<bool> value = std::make_shared<bool>(true);
    mutable std::atomic<bool> was_traced = false;
  };

  std::string name_;
  Flag training_;
};

// The span of one call of a module. Its path follows from the calls that are open on this thread,
// so a module holds no profiling state, and may be copied or moved at any time.
class ModuleScope {
 public:
  template <class... Inputs>
  explicit ModuleScope(const ModuleBase& module, const Inputs&... inputs) {
    if (is_traced()) {
      open(module, engine::tensors_in(inputs...));
    } else if (stepscope_wants_detail()) {
      open(module, {});
    }
  }
  ~ModuleScope() {
    if (module_ != nullptr) close();
  }
  ModuleScope(const ModuleScope&) = delete;
  ModuleScope& operator=(const ModuleScope&) = delete;

  // Calls the module's `forward`, and notes what it returns.
  template <class Forward>
  auto run(const Forward& forward) {
    if constexpr (std::is_void_v<decltype(forward())>) {
      forward();
    } else {
      auto output = forward();
      if (is_traced()) outputs_ = engine::tensors_in(output);
      return output;
    }
  }

 private:
  static bool is_traced();
  void open(const ModuleBase& module, const std::vector<Tensor>& inputs);
  void close();
  std::string path_of(const ModuleBase& inner);

  const ModuleBase* module_ = nullptr;
  ModuleScope* outer_ = nullptr;
  std::string path_;
  Members members_;  // Listed when the first inner module is called.
  std::vector<Tensor> outputs_;
  bool has_span_ = false;
};

// The base of a module. Its `forward` may take and return anything:
//
//   struct Residual : nn::Module<Residual> {
//     nn::Linear inner{64, 64};
//     nn::Members members() const override { return {{"inner", inner}}; }
//     Tensor forward(const Tensor& x) const { return x + inner(x); }
//   };
template <class Derived>
class Module : public ModuleBase {
 public:
  template <class... Inputs>
  auto operator()(Inputs&&... inputs) {
    return ModuleScope{*this, inputs...}.run(
        [&] { return static_cast<Derived&>(*this).forward(std::forward<Inputs>(inputs)...); });
  }

  template <class... Inputs>
  auto operator()(Inputs&&... inputs) const {
    return ModuleScope{*this, inputs...}.run([&] {
      return static_cast<const Derived&>(*this).forward(std::forward<Inputs>(inputs)...);
    });
  }

 private:
  // So that `struct A : Module<B>` does not compile.
  Module() = default;
  friend Derived;
};

}  // namespace stepscope::nn
