// Modules: the base for your own, and the usual layers.
#pragma once

#include <stepscope/nn/activations.hpp>
#include <stepscope/nn/attention.hpp>
#include <stepscope/nn/containers.hpp>
#include <stepscope/nn/layers.hpp>
#include <stepscope/nn/module.hpp>
#include <stepscope/nn/normalization.hpp>
#include <stepscope/nn/prune.hpp>
#include <stepscope/nn/reshaping.hpp>
#include <stepscope/nn/summary.hpp>
