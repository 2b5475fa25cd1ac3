#pragma once

#include <gmock/gmock.h>

#include <exception>

// Expects the expression to throw, with a message that starts with `start`.
#define EXPECT_ERROR(expression, start)               \
  EXPECT_THAT([&] { static_cast<void>(expression); }, \
              testing::ThrowsMessage<std::exception>(testing::StartsWith(start)))
