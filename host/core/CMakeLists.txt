pkg_check_modules(CPUINFO REQUIRED IMPORTED_TARGET libcpuinfo)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
tensai_add_layer(core LIBRARIES PkgConfig::CPUINFO PkgConfig::XXHASH)

# These loops convert whole models at load.
set_source_files_properties(graph/weight.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math")

# Without fused multiply-adds, every CPU writes the same bytes.
target_compile_options(tensai_quantization PRIVATE
  -O3 -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=off)
# Sanitizers keep loops from being vectorized, which is no fault.
target_compile_options(tensai_quantization PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
set_target_properties(tensai_quantization PROPERTIES UNITY_BUILD OFF)
if(TENSAI_SANITIZE MATCHES thread)
  target_compile_definitions(tensai_common INTERFACE TENSAI_THREAD_SANITIZER)
endif()
