#include <stepscope/autograd.hpp>

#include <utility>

namespace stepscope {
namespace {

thread_local bool grad_enabled = true;

}  // namespace

bool is_grad_enabled() { return grad_enabled; }

NoGrad::NoGrad() : was_enabled_{std::exchange(grad_enabled, false)} {}
NoGrad::~NoGrad() { grad_enabled = was_enabled_; }

}  // namespace stepscope
