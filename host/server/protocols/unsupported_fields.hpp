#pragma once

#include "host/server/http/fields.hpp"

namespace tensai {

// Fails for a field with which other servers change the answer, unless its value asks for nothing.
void refuse_unsupported_fields(const Field& body);

}  // namespace tensai
