#include <gtest/gtest.h>

#include "dialects/gpu/call_names.h"
#include "dialects/gpu/kernel_names.h"
#include "trace/model/catalog.h"
#include "trace/model/launch_ledger.h"

namespace stepscope::trace {
namespace {

TEST(KernelNames, TellRoleAndPrecision) {
  using enum Role;
  using enum Precision;
  const std::pair<std::string_view, KernelMeaning> cases[] = {
      {"ampere_sgemm_128x64_nn", {matmul, fp32}},
      {"sm90_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize64x64x8_ffma", {matmul, fp32}},
      {"sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n_tilesize64x64x32", {matmul, tf32}},
      {"void cutlass::Kernel2<cutlass_80_simt_sgemm_64x64_8x5_nn_align1>(T1::Params)",
       {matmul, fp32}},
      {"void cutlass::Kernel<cutlass_80_tensorop_s1688gemm_64x64_nn_align4>(Params)",
       {matmul, tf32}},
      {"void cutlass::Kernel<cutlass_75_tensorop_s1688gemm_f16_64x64_nn_align2>(Params)",
       {matmul, fp16}},
      {"ampere_bf16_s16816gemm_bf16_128x128_ldg8_f2f_tn", {matmul, bf16}},
      {"maxwell_fp16_sgemm_fp16_32x128_nn", {matmul, fp16}},
      {"ampere_dgemm_64x64_nn", {matmul, fp64}},
      {"nvjet_hsh_128x256_64x4_2x1_v_bz_coopA_TNT", {matmul, fp16}},
      {"void gemmk1_kernel<int, float, 256, 5>(int)", {matmul, fp32}},
      {"triton_tem_fused_addmm_0", {matmul, unknown}},
      {"cudnn_ampere_scudnn_128x32_relu_small_nn_v1", {convolution, fp32}},
      {"void implicit_convolve_sgemm<float, float, 128>(int)", {convolution, fp32}},
      {"void implicit_convolve_sgemm<__half, __half, 128>(int)", {convolution, fp16}},
      {"void at::native::(anonymous namespace)::conv_depthwise2d_forward_kernel<float>(int)",
       {convolution, unknown}},
      {"void flash::flash_fwd_kernel<Traits<cutlass::half_t>>(Params)", {attention, fp16}},
      {"void gemv2T_kernel_val<int, int, float, float>(Params)", {reduction}},
      {"triton_poi_fused_convolution_relu_0", {elementwise}},
      {"void fbgemm_gpu::permute_kernel<float>(int)", {none}},
      {"void cudnn::winograd_nonfused::winogradWgradData4x4<float, float>(Params)", {none}},
      {"void reduce_1Block_kernel<float, cublasGemvTensor<float>>(float)", {none}},
      {"ncclDevKernel_AllGather_RING_LL(ncclDevComm*)", {collective}},
      {"void vllm::cross_device_reduce_1stage<__half, 2>(Data*)", {collective}},
      {"void dpsk::ep::internode::notify_dispatch<false, 4>(int const*)", {collective}},
      {"void hybrid_ep::combine_kernel<8>(Params)", {collective}},
      {"void (anonymous namespace)::dispatchKernel<10u, true, false>(int*)", {collective}},
      {"void tensorrt_llm::kernels::moe_comm::moeA2ACombineKernel<8>(Pointers)", {collective}},
      {"kuserbuffers_pushrecv", {collective}},
      {"c10d::symmetric_memory::barrier_kernel(unsigned int**)", {collective}},
      {"void deep_ep::layout::get_dispatch_layout<256, 4, 8>(long const*)", {indexing}},
  };
  for (const auto& [name, meaning] : cases) EXPECT_EQ(classify_kernel(name), meaning) << name;
}

TEST(KernelNames, TellTheArchitecture) {
  EXPECT_EQ(capability_named_by("nvjet_sm103_tst_64x8"), 103);
  EXPECT_EQ(capability_named_by("sm80_xmma_gemm"), 80);
  EXPECT_EQ(capability_named_by("volta_sgemm_32x32_nn"), 70);
  EXPECT_EQ(capability_named_by("trsm64_kernel_sm"), std::nullopt);
}

TEST(RuntimeCalls, TellTheirRole) {
  EXPECT_EQ(classify_runtime_call("hipExtModuleLaunchKernel"), Role::launch);
  EXPECT_EQ(classify_runtime_call("cudaStreamSynchronize"), Role::sync);
  EXPECT_EQ(classify_runtime_call("cudaGraphAddMemcpyNode"), Role::none);
}

TEST(Catalog, StoresOnlyValidUtf8) {
  Catalog catalog;
  EXPECT_EQ(catalog[catalog.intern("naïve 𝛼")], "naïve 𝛼");
  EXPECT_EQ(catalog[catalog.intern("a\xFFz")], "a\uFFFDz");
  EXPECT_EQ(catalog[catalog.intern("\xC0\x80")], "\uFFFD\uFFFD");
  EXPECT_EQ(catalog[catalog.intern("\xED\xA0\x80")], "\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(catalog.intern("a\xFFz"), catalog.intern("a\xFEz"));
}

TEST(LaunchLedger, CountsLaunchesThatShouldHaveRun) {
  LaunchLedger ledger;
  ledger.launched(1, 10);
  ledger.recorded(1);
  ledger.launched(2, 20);
  ledger.launched(2, 21);
  ledger.capture_ended(40);
  ledger.launched(3, 35);
  ledger.capture_began(30);
  ledger.launched(4, 50);
  EXPECT_EQ(ledger.count_missing(), 2);
}

}  // namespace
}  // namespace stepscope::trace
