#pragma once

// Marks arithmetic that GPU kernels call too. What is constexpr needs no mark.
#ifdef __CUDACC__
#define STEPSCOPE_HOST_DEVICE __host__ __device__
#else
#define STEPSCOPE_HOST_DEVICE
#endif
