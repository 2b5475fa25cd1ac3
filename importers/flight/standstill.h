// Tells which entries of a flight record had ended, and keeps those that can explain a hang.
#pragma once

#include "importers/flight/dump.h"
#include "trace/model/standstill.h"

namespace stepscope::importers::flight {

trace::Standstill standstill_of(Dump dump, pickle::Document& document);

}  // namespace stepscope::importers::flight
