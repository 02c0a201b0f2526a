file(GLOB sources CONFIGURE_DEPENDS *.cpp)

function(add_cpu_backend name)
  tensai_add_plugin(${name} KIND backend SOURCES ${sources} ${ARGN})
  # A multiply and an add fused in one tile size but not in another would break batch invariance.
  target_compile_options(${name} PRIVATE  -ffp-contract=off -fno-math-errno)
endfunction()

add_cpu_backend(cpu-generic RANK 0)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_cpu_backend(cpu-avx2 RANK 200 CPU_FEATURES avx2 fma f16c)
  add_cpu_backend(cpu-avx512 RANK 300
    CPU_FEATURES avx2 fma f16c avx512f avx512bw avx512dq avx512vl avx512vnni)
endif()
