// Tensors and every operator. Names and meanings are PyTorch's.
#pragma once

#include <stepscope/autograd.hpp>
#include <stepscope/creation.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/image.hpp>
#include <stepscope/ops/indexing.hpp>
#include <stepscope/ops/loss.hpp>
#include <stepscope/ops/matmul.hpp>
#include <stepscope/ops/normalization.hpp>
#include <stepscope/ops/reduction.hpp>
#include <stepscope/ops/update.hpp>
#include <stepscope/ops/view.hpp>
#include <stepscope/random.hpp>
#include <stepscope/tensor.hpp>
