#pragma once

#include "host/workbench/quantize/totals.hpp"

namespace tensai::cli {

// A table with a row for each type, and one for all.
void print_totals(const Totals& totals);

}  // namespace tensai::cli
