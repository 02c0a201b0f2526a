// Operands for which a product has an exact answer. Each function returns the values it has added.
#pragma once

#include "host/workbench/conformance/oracle.hpp"
#include "host/workbench/conformance/sketch.hpp"

namespace tensai::conformance {

// Blocks of random bytes, or of the byte `fill`, whose values are all of ordinary size.
oracle::Doubles add_matrix(Sketch& sketch, const std::string& name, const Encoding& encoding,
                           const Shape& shape, int fill = -1);

// As "x": values that any rounding to int8 keeps exactly. Extreme rows have no zeros, and two in
// three of them have one sign.
oracle::Doubles add_integer_rows(Sketch& sketch, size_t rows, size_t width, bool extreme);

// Of "x" and "w".
Value plain_matmul(Model& model);

}  // namespace tensai::conformance
