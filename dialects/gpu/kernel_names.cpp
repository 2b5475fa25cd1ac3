#include "dialects/gpu/kernel_names.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <string>
#include <utility>

#include "base/text.h"
#include "dialects/gpu/patterns.h"

namespace stepscope::inline dialects {
namespace {

using trace::Precision;
using trace::Role;

// DeepEP under its three names and UCCL's port of it, Perplexity's kernels, TensorRT-LLM's and
// AMD's MoRI.
constexpr std::string_view token_exchanges =
    "deep_ep:: dpsk::ep:: hybrid_ep:: uccl::inter uccl::intra ::dispatchkernel ::combinekernel "
    "a2a_dispatch a2a_combine moea2a moe_comm:: epdispatch epcombine";
// Transformer Engine's.
constexpr std::string_view layer_exchanges = "userbuffers_";

// The first match wins, so what only borrows a word, such as a convolution's helper, comes first.
constexpr auto roles = std::to_array<WordPattern<Role>>({
    {Role::indexing, "get_dispatch_layout"},
    {Role::collective, token_exchanges},
    {Role::collective, layer_exchanges},
    {Role::collective,
     "nccl rccl msccl hccl nvshmem rocshmem symmetric_memory:: multimem_ cross_device_reduce "
     "quickreduce all_reduce allreduce all_gather allgather reduce_scatter reducescatter "
     "all_to_all alltoall all-reduce all-gather reduce-scatter all-to-all collective-permute"},
    {Role::elementwise, "triton_poi_ elementwise_kernel multi_tensor_apply"},
    {Role::reduction, "triton_red_ triton_per_ gemv dot_kernel reduce_kernel reducesplitk"},
    {Role::none,
     "offsetskernel nchwtonhwc nhwctonchw nhwcaddpadding tensortransform im2col col2im "
     "generatewinograd winograd_nonfused reduce_wgrad epilogue::impl _finalize_ and_cache "
     "_workspace fbgemm_gpu::"},
    {Role::attention, "flash fmha attention sdpa attn"},
    {Role::convolution,
     "scudnn hcudnn dcudnn 8cudnn 4cudnn 6cudnn fprop dgrad wgrad convol conv2d conv3d conv_ "
     "winograd gcgemm igemm_fwd igemm_bwd igemm_wrw _bwd_weight"},
    {Role::matmul, "gemm matmul nvjet cijk_ triton_tem_"},
    {Role::normalization, "batch_norm batchnorm bn_fw bn_bw layer_norm layernorm rms_norm rmsnorm"},
    {Role::reduction, "softmax"},
    {Role::indexing, "index gather scatter embedding"},
    {Role::copy, "catarraybatchedcopy"},
});

// Narrow types come first: their kernels also name the wider type that they accumulate in.
constexpr auto precisions = std::to_array<WordPattern<Precision>>({
    {Precision::fp8, "e4m3 e5m2 fp8 _qq"},
    {Precision::int8, "int8 i8i8 _i8816 _i16832 gemm_s8 imma"},
    {Precision::bf16, "bf16 bfloat16 _bbs_ _tst_ _tss_"},
    {Precision::fp16, "f16 fp16 half hgemm hcudnn h884 h1688 h16816 s884 s16816 _hhs_ _hsh_ _hss_"},
    {Precision::fp64, "dgemm zgemm dcudnn d884 f64 <double"},
    {Precision::tf32, "tf32 tfloat32 s1688 c1688 _sss_"},
    // It is named "float" but is a direct loop, which no precision setting would change.
    {Precision::unknown, "depthwise _direct"},
    {Precision::fp32, "sgemm cgemm scudnn ffma simt _sb_ <float"},
});

constexpr auto architectures = std::to_array<WordPattern<std::int64_t>>({
    {90, "hopper_ nvjet"},
    {80, "ampere_ cutlass_80_"},
    {75, "turing_ cutlass_75_"},
    {70, "volta_ cutlass_70_"},
    {50, "maxwell_"},
});

// Without its template and function arguments, which mention other kernels' types.
std::string_view own_name(std::string_view name) {
  constexpr std::string_view anonymous = "(anonymous namespace)";
  // The launchers of CUTLASS and CK are all alike; the kernel is their template argument.
  if (holds_any(name, "cutlass ck::") && !holds_any(name, "at::native::")) return name;
  std::size_t end = name.find_first_of("<(");
  while (end != std::string_view::npos && name.substr(end).starts_with(anonymous)) {
    end = name.find_first_of("<(", end + anonymous.size());
  }
  return name.starts_with("std::enable_if") ? name : name.substr(0, end);
}

}  // namespace

KernelMeaning classify_kernel(std::string_view name) {
  std::string lower = lower_case(name);
  const Role role = first_match(own_name(lower), roles).value_or(Role::none);
  if (role != Role::matmul && role != Role::convolution && role != Role::attention) return {role};

  // cuBLAS puts an index type before the element type in some versions.
  if (const auto index = lower.find("<int, "); index != std::string::npos)
    lower.erase(index + 1, 5);
  return {role, first_match(lower, precisions).value_or(Precision::unknown)};
}

bool exchanges_tokens(std::string_view kernel) {
  return holds_any(own_name(lower_case(kernel)), token_exchanges);
}

bool uses_user_buffers(std::string_view kernel) { return holds_any(kernel, layer_exchanges); }

std::optional<std::int64_t> capability_named_by(std::string_view kernel) {
  const std::string lower = lower_case(kernel);
  for (auto at = lower.find("sm"); at != std::string::npos; at = lower.find("sm", at + 1)) {
    if (at > 0 && std::isalnum(static_cast<unsigned char>(lower[at - 1]))) continue;
    std::int64_t capability = 0;
    std::from_chars(&lower[at + 2], lower.data() + lower.size(), capability);
    if (capability >= 50 && capability < 1000) return capability;
  }
  return first_match(lower, architectures);
}

bool is_amd_kernel(std::string_view kernel) {
  return holds_any(kernel, "Cijk_ MIOpen miopen rocprim rocblas _gtcx");
}

bool is_library_range(std::string_view name) {
  constexpr auto domains =
      std::to_array<std::string_view>({"cuBLAS:", "cuBLASLt:", "cuDNN:", "NCCL:", "CCCL:"});
  return std::ranges::any_of(domains, [&](auto domain) { return name.starts_with(domain); });
}

}  // namespace stepscope::inline dialects
