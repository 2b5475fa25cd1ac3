#pragma once

#include <stepscope/probe.h>

#include <array>
#include <stepscope/dtype.hpp>

namespace stepscope::engine {

constexpr stepscope_dtype probe_dtype(DType dtype) {
  constexpr std::array dtypes{STEPSCOPE_DTYPE_F32, STEPSCOPE_DTYPE_BF16, STEPSCOPE_DTYPE_F16,
                              STEPSCOPE_DTYPE_I64, STEPSCOPE_DTYPE_U8,   STEPSCOPE_DTYPE_BOOL};
  return dtypes.at(static_cast<std::size_t>(dtype));
}

}  // namespace stepscope::engine
