// All that a training program needs.
#pragma once

#include <stepscope/checkpoint.hpp>
#include <stepscope/compile.hpp>
#include <stepscope/cuda.hpp>
#include <stepscope/data.hpp>
#include <stepscope/grad_scaler.hpp>
#include <stepscope/nn.hpp>
#include <stepscope/ops.hpp>
#include <stepscope/optim.hpp>
#include <stepscope/precision.hpp>
#include <stepscope/probe.hpp>
