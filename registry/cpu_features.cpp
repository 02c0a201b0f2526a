#include "registry/cpu_features.hpp"

#include <algorithm>
#include <initializer_list>
#include <utility>

namespace tensai {

bool cpu_supports([[maybe_unused]] std::string_view feature) {
#ifdef __x86_64__
// The builtin takes only literals. It also checks that the system saves the wide registers.
#define FEATURE(name)                  \
  {                                    \
    name, __builtin_cpu_supports(name) \
  }
  using Support = std::pair<std::string_view, bool>;
  const std::initializer_list<Support> known = {
      FEATURE("ssse3"),      FEATURE("sse4.1"),     FEATURE("sse4.2"),     FEATURE("avx"),
      FEATURE("avx2"),       FEATURE("fma"),        FEATURE("f16c"),       FEATURE("bmi2"),
      FEATURE("gfni"),       FEATURE("avxvnni"),    FEATURE("avx512f"),    FEATURE("avx512bw"),
      FEATURE("avx512dq"),   FEATURE("avx512vl"),   FEATURE("avx512vnni"), FEATURE("avx512vbmi"),
      FEATURE("avx512bf16"), FEATURE("avx512fp16"),
  };
#undef FEATURE
  return std::ranges::contains(known, Support{feature, true});
#else
  return false;
#endif
}

}  // namespace tensai
