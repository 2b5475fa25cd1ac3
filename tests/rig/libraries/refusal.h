// Lets the inside of a double state its conditions, and its C function return the status.
#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "tests/rig/rig.h"

namespace stepscope::rig {

template <class Status>
struct Refusal {
  Status status;
  const char* reason;  // Null for an answer that callers must expect, which is not printed.
};

template <class Status>
void require(bool condition, Status status, const char* reason) {
  if (!condition) throw Refusal<Status>{status, reason};
}

// Success is 0 in all of NVIDIA's libraries.
template <class Status, class Body>
Status status_of(const char* call, const Body& body) {
  try {
    body();
    return Status{};
  } catch (const Refusal<Status>& refusal) {
    if (refusal.reason) complain(std::string{call}.append(": ").append(refusal.reason));
    return refusal.status;
  }
}

// A library's handle belongs to the device that was current when it was made.
template <class Status>
int current_device(Status failure) {
  int device = 0;
  require(cudaGetDevice(&device) == cudaSuccess, failure, "there is no device");
  return device;
}

}  // namespace stepscope::rig
