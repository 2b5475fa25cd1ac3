target_sources(stepscope_cuda_host PRIVATE
  convolution.cpp convolution_plan.cpp cudnn_descriptor.cpp gemm.cpp matmul.cpp)
