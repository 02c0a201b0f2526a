#pragma once

#include "host/conformance/self_test.hpp"

namespace tensai {

using conformance::self_test;

}  // namespace tensai
