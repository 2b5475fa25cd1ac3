// Datasets, and the loader that cuts them into batches.
#pragma once

#include <stepscope/data/dataset.hpp>
#include <stepscope/data/loader.hpp>
