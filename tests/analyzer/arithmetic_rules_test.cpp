// The rules that read DeviceWork, on kernels with and without operators and on a CPU.
#include "dialects/gpu/peaks.h"
#include "dialects/pytorch/names.h"
#include "dialects/work_kinds.h"
#include "tests/analyzer/gpu_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;

constexpr std::string_view bf16_product = "ampere_bf16_s16816gemm_bf16_128x128_nn";
constexpr std::string_view multiply = "vectorized_elementwise_kernel<4, MulFunctor<float>>";
constexpr std::string_view exponential = "vectorized_elementwise_kernel<4, at::exp_kernel_cuda>";
constexpr std::string_view sum = "reduce_kernel<512, 1, ReduceOp<float>>";
constexpr std::string_view softmax = "softmax_warp_forward<float, float, float, 10, false, false>";
constexpr std::string_view bf16 = R"(["bf16"])";

struct Work {
  std::string_view kernel;  // Empty on a CPU.
  std::int64_t us;
  std::string_view op;
  Cost cost;
  std::string_view caller;  // An operator around it.
};

class Arithmetic : public GpuAnalysis {
 protected:
  // Each step does the work end to end, as often as `repeats`, and the host waits for it.
  void run(const std::vector<Work>& works, int repeats = 1) {
    const bool is_on_gpu = !works.front().kernel.empty();
    if (!is_on_gpu) job.catalog.devices[job.gpu].type = "cpu";
    std::int64_t step_us = 0;
    for (const Work& work : works) step_us += repeats * work.us;
    steps_of(step_us, [&](std::int64_t start) {
      std::int64_t host = start;
      std::int64_t device = start;
      for (int repeat = 0; repeat < repeats; ++repeat) {
        for (const Work& work : works) {
          const Time time{host, host + (is_on_gpu ? 1 : work.us)};
          if (!work.caller.empty()) op(work.caller, {}, time, work.cost);
          if (!work.op.empty()) op(work.op, pytorch::role_of(work.op), time, work.cost);
          if (is_on_gpu) kernel(work.kernel, host, {device, device + work.us});
          host = time.to_us;
          device += work.us;
        }
      }
      if (is_on_gpu) call("cudaStreamSynchronize", {host, device});
    });
  }
  void set(const std::string& name, std::string value) {
    job.catalog.sources[job.source].metadata["setting " + name] = std::move(value);
  }
  auto saving_of(std::string_view rule) { return finding_of(rule).saving_alone_ns_per_step; }
};

TEST(WorkKinds, TellALossFromAttentionsSoftmax) {
  EXPECT_EQ(kind_of_kernel(softmax, {}), WorkKind::softmax);
  EXPECT_EQ(kind_of_kernel("softmax_warp_forward<float, (int)4, (bool)1, (bool)0>", {}),
            WorkKind::loss);
}

TEST(WorkKinds, TakeNoScalarForAFloat64Tensor) {
  EXPECT_TRUE(is_float64_kernel("vectorized_elementwise_kernel<4, CUDAFunctor_add<double>>", {}));
  EXPECT_FALSE(is_float64_kernel("layer_norm_kernel<float>(int, double, float*)", {}));
  EXPECT_FALSE(is_float64_kernel("scale_kernel(int, double, int)", {}));
}

TEST(GpuPeaks, AreEstimatedFromMultiprocessorsAndClock) {
  const GpuModel ampere{.capability = 86, .has_tensor_cores = true, .has_tf32 = true};
  const auto peaks = estimate_peaks({.properties = R"({"numSms":48,"clockRate":1560000})"}, ampere);
  EXPECT_NEAR(peaks->fp32, 19.2, 0.1);
  EXPECT_NEAR(peaks->fp16, 76.7, 0.1);
  EXPECT_FALSE(estimate_peaks({}, {.capability = 61, .has_tensor_cores = false}));
}

// Each product's FLOPs take 100 µs at 54% of 312 TFLOP/s.
TEST_F(Arithmetic, FusedAttentionTakesTheTimeOfItsFlopsAndNeedsNoPadding) {
  const Cost product{"[[14,3137,64],[14,64,3137]]", bf16, 16'848'000'000, 1000};
  const Cost scores{"[[14,3137,3137]]", bf16};
  run({{bf16_product, 1000, "aten::bmm", product},
       {multiply, 1000, "aten::mul", scores},
       {softmax, 2000, "aten::_softmax", scores},
       {bf16_product, 1000, "aten::bmm", product}});
  EXPECT_THAT(saving_of("unfused-attention"), is_about_us(4795));
  EXPECT_THAT(finding_of("unfused-attention").summary, HasSubstr("3137 x 3137"));
  EXPECT_EQ(status_of("misaligned-matmul"), Status::clean);
  EXPECT_EQ(status_of("costly-operator"), Status::clean);
}

TEST_F(Arithmetic, FusedAttentionKeepsItsMaskAndItsDropout) {
  job.catalog.sources[job.source].framework = "pytorch";
  const Cost product{"[[14,3137,64],[14,64,3137]]", bf16, 16'848'000'000, 1000};
  const Cost scores{"[[14,3137,3137]]", bf16};
  run({{bf16_product, 1000, "aten::bmm", product},
       {multiply, 1000, "aten::masked_fill", scores},
       {softmax, 2000, "aten::_softmax", scores},
       {"fused_dropout_kernel", 1000, "aten::native_dropout", scores},
       {bf16_product, 1000, "aten::bmm", product}});
  EXPECT_THAT(finding_of("unfused-attention").fix, HasSubstr("is_causal=True"));
  EXPECT_THAT(finding_of("unfused-attention").fix, HasSubstr("dropout_p"));
}

TEST_F(Arithmetic, AWrittenSoftmaxAndItsBackwardPassAreFoundByKernelsAlone) {
  const Work product{"ampere_sgemm_128x128_nn", 200};
  run({product,
       {sum, 100},
       {exponential, 100},
       {multiply, 100},
       product,
       product,
       product,
       {multiply, 300},
       {sum, 100},
       {multiply, 300},
       product,
       product},
      2);
  EXPECT_EQ(finding_of("unfused-attention").observed_ns, 4 * 2 * 2200 * us);
  EXPECT_THAT(saving_of("unfused-attention"), is_about_us(2 * (300 + 500)));
  EXPECT_TRUE(finding_of("unfused-attention").doubt);
  EXPECT_EQ(status_of("unfused-elementwise"), Status::clean);
}

TEST_F(Arithmetic, ARoutersSoftmaxIsNoAttention) {
  run({{bf16_product, 100, "aten::mm"},
       {softmax, 900, "aten::_softmax"},
       {bf16_product, 100, "aten::mm"}},
      2);
  EXPECT_EQ(status_of("unfused-attention"), Status::clean);
}

TEST_F(Arithmetic, AttentionOnACpuFallsBackForItsDropout) {
  run({{"", 1000, "aten::bmm", {}, "aten::_scaled_dot_product_attention_math"},
       {"", 500, "aten::_safe_softmax"},
       {"", 3000, "aten::bernoulli_"},
       {"", 1000, "aten::bmm"}});
  EXPECT_THAT(finding_of("unfused-attention").title, HasSubstr("falls back"));
  EXPECT_THAT(finding_of("unfused-attention").fix, HasSubstr("dropout to 0"));
  EXPECT_THAT(saving_of("unfused-attention"), is_about_us(3500));
}

TEST_F(Arithmetic, AChainShrinksToItsLongestLinkAndALittleMore) {
  run({{bf16_product, 1000}, {multiply, 300}, {multiply, 400}, {sum, 200}, {multiply, 300}});
  EXPECT_THAT(saving_of("unfused-elementwise"), is_about_us(680));
}

TEST_F(Arithmetic, AResNetsActivationsAreNoChain) {
  run({{"sm80_xmma_fprop_f16", 300}, {"bn_fw_tr_1C11", 300}, {multiply, 200}, {multiply, 200}}, 4);
  EXPECT_EQ(status_of("unfused-elementwise"), Status::clean);
}

TEST_F(Arithmetic, AnOptimizersKernelsAreNoChain) {
  run({{multiply, 300}, {multiply, 300}, {multiply, 300}, {"elementwise_kernel<addcdiv>", 300}});
  EXPECT_EQ(status_of("unfused-elementwise"), Status::clean);
}

TEST_F(Arithmetic, ACompilerWithoutVectorCodeIsGivenItsLibrary) {
  set("cpu_features", "MKL private_sleef");
  run({{"", 300, "aten::mul"}}, 6);
  EXPECT_THAT(finding_of("unfused-elementwise").fix, HasSubstr("LD_PRELOAD"));
}

TEST_F(Arithmetic, CompiledCodeIsNotToldToCompile) {
  run({{"", 300, "aten::mul", {}, "CompiledFunctionBackward"}}, 6);
  EXPECT_EQ(status_of("unfused-elementwise"), Status::clean);
}

TEST_F(Arithmetic, LayoutConversionsGo) {
  run({{"cudnn::nchwToNhwcKernel<__half>", 250}, {"sm80_xmma_fprop_f16", 1000}});
  EXPECT_THAT(saving_of("layout-conversion"), is_about_us(250));
  EXPECT_THAT(finding_of("layout-conversion").fix, HasSubstr("torch.channels_last)"));
}

TEST_F(Arithmetic, ASequenceHasNoChannelsLastLayout) {
  run({{"cudnn::nchwToNhwcKernel<__half>", 250, "aten::cudnn_convolution", {}, "aten::conv1d"},
       {"sm80_xmma_fprop_f16", 1000}});
  EXPECT_EQ(status_of("layout-conversion"), Status::clean);
}

TEST_F(Arithmetic, Float64IsFollowedBackToWhereItEnters) {
  run({{"", 1000, "aten::mm", {"[[8,8],[8,8]]"}},
       {"", 100, "aten::mul", {"[[8,8],[8]]", R"(["f32","f64"])"}},
       {"", 2000, "aten::mm", {"[[8,8],[8,8]]", R"(["f64","f64"])"}}});
  EXPECT_THAT(finding_of("float64").summary, HasSubstr("from aten::mul on"));
  EXPECT_THAT(saving_of("float64"), is_about_us(1050));
}

TEST_F(Arithmetic, APythonNumberIsNoFloat64) {
  run({{"", 1000, "aten::mul", {"[[8,8],[]]", R"(["f32","f64"])"}}});
  EXPECT_EQ(status_of("float64"), Status::clean);
}

TEST_F(Arithmetic, Float64ProductsGainMostOnAGpuThatIsNotBuiltForThem) {
  use_gpu("NVIDIA GeForce RTX 4090", 89);
  run({{"cutlass_80_tensorop_d884gemm_64x32", 10'000}});
  EXPECT_THAT(saving_of("float64"), is_about_us(9595));
}

TEST_F(Arithmetic, AnOperatorThatIsKnownToBeSlowGetsItsCure) {
  run({{bf16_product, 1000}, {"void indexing_backward_kernel<float, 4>", 9000}});
  EXPECT_THAT(finding_of("costly-operator").summary, HasSubstr("indexing_backward_kernel takes"));
  EXPECT_THAT(finding_of("costly-operator").fix, HasSubstr("F.embedding"));
}

TEST_F(Arithmetic, ASlowScatterIsBlamedOnDeterminism) {
  set("deterministic_algorithms", "on");
  run({{"indexing_backward_kernel<float>",
        9000,
        "aten::_index_put_impl_",
        {},
        "aten::scatter_add_"}});
  EXPECT_THAT(finding_of("costly-operator").fix, HasSubstr("Deterministic"));
}

TEST_F(Arithmetic, AnOperatorNearThePeakIsNotCostly) {
  run({{bf16_product, 1000, "aten::mm", {"[[8,8],[8,8]]", bf16, 150'000'000'000, 1000}}});
  EXPECT_EQ(status_of("costly-operator"), Status::clean);
}

TEST_F(Arithmetic, ALookupIsNotJudgedByItsSmallInputs) {
  run({{"", 9000, "aten::index", {"[[1000,256],[]]"}}});
  EXPECT_EQ(status_of("costly-operator"), Status::clean);
}

TEST_F(Arithmetic, AnUnknownKernelIsNotChecked) {
  run({{"my_kernel", 1000}});
  EXPECT_EQ(status_of("costly-operator"), Status::not_checked);
}

TEST_F(Arithmetic, AutocastAlsoShrinksTheKernelsBetweenConvolutions) {
  run({{"sm80_xmma_fprop_tf32", 1005}, {"bn_fw_tr_1C11", 1000}});
  EXPECT_THAT(saving_of("mixed-precision-unused"), is_about_us(500 + 400));
}

TEST_F(Arithmetic, AnOddNumberOfTokensNeedsNoPadding) {
  run({{bf16_product, 1000, "aten::mm", {"[[25089,768],[768,768]]", bf16, 1000, 1000}}});
  EXPECT_EQ(status_of("misaligned-matmul"), Status::clean);
}

TEST_F(Arithmetic, AKernelsNameShowsAnOddSizeWithoutShapes) {
  run({{"cutlass_75_tensorop_bf16_s1688gemm_bf16_256x128_tn_align1", 1000}});
  EXPECT_THAT(saving_of("misaligned-matmul"), is_about_us(400));
}

// A frame of a library's lies under each step.
class Libraries : public Arithmetic {
 protected:
  void sample(std::string_view stack) {
    job.sink.add(trace::StackSample{.duration_ns = 100 * us,
                                    .weight_ns = 100 * us,
                                    .thread = job.thread,
                                    .stack = job.catalog.intern(stack)});
  }
};

TEST_F(Libraries, OfHuggingFaceHaveOptionsForAttentionAndPrecision) {
  sample(
      "transformers/models/bert/modeling_bert.py(1): forward\ntransformers/trainer.py(1): train");
  const Work product{"ampere_sgemm_128x128_nn", 1000};
  run({product, {softmax, 1000}, product}, 2);
  EXPECT_THAT(finding_of("unfused-attention").fix, HasSubstr("attn_implementation"));
  EXPECT_THAT(finding_of("mixed-precision-unused").fix, HasSubstr("bf16=True"));
}

class CpuProducts : public Arithmetic {
 protected:
  Status judge(const std::string& features, std::int64_t flops) {
    if (!features.empty()) set("cpu_features", features);
    run({{"", 8000, "aten::mm", {"[[8,8],[8,8]]", R"(["f32"])", flops, 1000}}}, 4);
    return status_of("mixed-precision-unused");
  }
};

TEST_F(CpuProducts, GainFromAmx) {
  EXPECT_EQ(judge("GenuineIntel avx512_bf16 amx_bf16", 4'000'000'000), Status::finding);
  EXPECT_THAT(saving_of("mixed-precision-unused"), is_about_us(24'000));
}

TEST_F(CpuProducts, AreLeftAloneInASmallJob) {
  EXPECT_EQ(judge("GenuineIntel avx512_bf16 amx_bf16", 200'000'000), Status::clean);
}

TEST_F(CpuProducts, AreLeftAloneWithoutFastBf16) {
  EXPECT_EQ(judge("GenuineIntel avx512_bf16", 4'000'000'000), Status::clean);
}

TEST_F(CpuProducts, AreNotCheckedOnAnUnknownCpu) {
  EXPECT_EQ(judge("", 4'000'000'000), Status::not_checked);
}

}  // namespace
}  // namespace stepscope::analyzer
