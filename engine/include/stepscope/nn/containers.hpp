// Modules that hold other modules, which are named by their positions.
#pragma once

#include <stepscope/nn/module.hpp>

#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace stepscope::nn {

class Sequential;

// What a Sequential can hold. Its forward must take one tensor and return one. Asking whether a
// Sequential can be copied would ask this concept again, which Clang refuses.
template <class T>
concept Layer =
    std::same_as<T, Sequential> || (std::derived_from<T, ModuleBase> && std::copy_constructible<T>);

// Feeds each layer the output of the one before. It owns its layers.
class Sequential : public Module<Sequential> {
 public:
  Sequential() = default;
  template <Layer... Layers>
  explicit Sequential(Layers... layers) {
    append(std::move(layers)...);
  }

  Sequential(const Sequential& other);
  Sequential& operator=(const Sequential& other) { return *this = Sequential(other); }
  Sequential(Sequential&&) noexcept = default;
  Sequential& operator=(Sequential&&) noexcept = default;
  ~Sequential() override = default;

  template <Layer... Layers>
  void append(Layers... layers) {
    (slots_.push_back(std::make_unique<SlotOf<Layers>>(std::move(layers))), ...);
  }

  std::size_t size() const { return slots_.size(); }

  // model.at<nn::Linear>(3).weight. Throws if the layer is of another type.
  template <class T = ModuleBase>
  T& at(std::size_t index) {
    return cast<T>(index);
  }
  template <class T = ModuleBase>
  const T& at(std::size_t index) const {
    return cast<T>(index);
  }

  Members members() const override;
  Tensor forward(Tensor input) const;

 private:
  struct Slot {
    virtual ~Slot() = default;
    virtual std::unique_ptr<Slot> copy() const = 0;
    virtual ModuleBase& module() = 0;
    virtual Tensor call(const Tensor& input) = 0;
  };

  template <class T>
  struct SlotOf final : Slot {
    explicit SlotOf(T held) : layer(std::move(held)) {}
    std::unique_ptr<Slot> copy() const override { return std::make_unique<SlotOf>(layer); }
    ModuleBase& module() override { return layer; }
    Tensor call(const Tensor& input) override { return layer(input); }

    T layer;
  };

  template <class T>
  T& cast(std::size_t index) const {
    T* layer = dynamic_cast<T*>(&module_at(index));
    if (layer == nullptr) throw_wrong_type(index);
    return *layer;
  }
  ModuleBase& module_at(std::size_t index) const;
  [[noreturn]] static void throw_wrong_type(std::size_t index);

  std::vector<std::unique_ptr<Slot>> slots_;
};

// Modules of one type, for a forward that calls them as it likes.
template <std::derived_from<ModuleBase> T>
class ModuleList : public ModuleBase {
 public:
  void append(T module) { modules_.push_back(std::move(module)); }

  std::size_t size() const { return modules_.size(); }
  T& operator[](std::size_t index) { return modules_.at(index); }
  const T& operator[](std::size_t index) const { return modules_.at(index); }
  auto begin() { return modules_.begin(); }
  auto end() { return modules_.end(); }
  auto begin() const { return modules_.begin(); }
  auto end() const { return modules_.end(); }

  Members members() const override {
    Members numbered;
    for (const T& module : modules_) numbered.emplace_back(std::to_string(numbered.size()), module);
    return numbered;
  }

 private:
  std::vector<T> modules_;
};

}  // namespace stepscope::nn
