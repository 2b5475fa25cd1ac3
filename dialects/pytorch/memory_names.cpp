#include "dialects/pytorch/memory_names.h"

#include <array>
#include <string>
#include <utility>

namespace stepscope::inline dialects::pytorch {
namespace {

// Parts of a name as plain_form() gives it. So a space stands for the start or the end of a word.
constexpr auto marks = std::to_array<std::pair<std::string_view, Trait>>({
    {"crossentropy", Trait::loss},
    {"nllloss", Trait::loss},
    {"logsoftmax", Trait::loss},
    {"softmax", Trait::softmax},
    {" exp ", Trait::exponential},
    {" logsumexp ", Trait::exponential},
    {" add ", Trait::addition},
    {" linear ", Trait::product},
    {" matmul ", Trait::product},
    {" einsum ", Trait::product},
    {" mm ", Trait::product},
    {" bmm ", Trait::product},
    {" addmm ", Trait::product},
    {" baddbmm ", Trait::product},
    {" conv ", Trait::product},
    {" conv1d ", Trait::product},
    {" conv2d ", Trait::product},
    {" conv3d ", Trait::product},
    {" convolution ", Trait::product},
    {"flashattention", Trait::fused_attention},
    {"efficientattention", Trait::fused_attention},
    {"cudnnattention", Trait::fused_attention},
    {"layernorm", Trait::layer_norm},
    {"rmsnorm", Trait::layer_norm},
    {" embedding ", Trait::embedding},
    {" embedding", Trait::table_lookup},
    {" lstm ", Trait::recurrent},
    {" gru ", Trait::recurrent},
    {" rnntanh ", Trait::recurrent},
    {" rnnrelu ", Trait::recurrent},
    {" foreach", Trait::foreach},
    {"dropout", Trait::dropout},
    {"maxpool", Trait::pooling},
    {" to ", Trait::cast},
    {" tocopy ", Trait::cast},
    {" typeas ", Trait::cast},
    {" cat ", Trait::copy},
    {" clone ", Trait::copy},
    {" contiguous ", Trait::copy},
    {" reshape ", Trait::copy},
    {" distributeddataparallel forward ", Trait::replicated_model},
    {" fsdp ", Trait::sharded_model},
    {" fullyshardeddataparallel ", Trait::sharded_model},
    {" fsdp  allgather", Trait::gathers_weights},
    {" fullyshardeddataparallel preforward", Trait::gathers_weights},
    {" fullyshardeddataparallel prebackward", Trait::gathers_weights},
    {"adam", Trait::adam},
    {" lamb ", Trait::adam},
    {"8bit", Trait::small_state},
    {"4bit", Trait::small_state},
    {" zeroredundancy", Trait::small_state},
});

// "aten::_log_softmax" and "LogSoftmax" both have "logsoftmax" in it.
std::string plain_form(std::string_view name) {
  std::string plain{' '};
  for (const char letter : name) {
    if (letter >= 'A' && letter <= 'Z') {
      plain += static_cast<char>(letter - 'A' + 'a');
    } else if (letter != '_') {
      const bool is_kept = (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
      plain += is_kept ? letter : ' ';
    }
  }
  return plain + ' ';
}

}  // namespace

Traits traits_of(std::string_view name) {
  const std::string plain = plain_form(name);
  Traits traits;
  for (const auto& [mark, trait] : marks) {
    if (plain.find(mark) != std::string::npos) traits.add(trait);
  }
  return traits;
}

}  // namespace stepscope::inline dialects::pytorch
