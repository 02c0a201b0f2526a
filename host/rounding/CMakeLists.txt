tensai_add_library(rounding PUBLIC tensai_support)
# Without fused multiply-adds, every CPU writes the same bytes.
target_compile_options(tensai_rounding PRIVATE
  -O3 -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=off)
# Sanitizers keep loops from being vectorized, which is no fault.
target_compile_options(tensai_rounding PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
if(TENSAI_SANITIZE MATCHES thread)
  target_compile_definitions(tensai_rounding PUBLIC TENSAI_THREAD_SANITIZER)
endif()
