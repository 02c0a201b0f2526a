# These two differ between the general and the ternary plugins. The rest is compiled once for each
# instruction set.
set(entry_sources ${CMAKE_CURRENT_SOURCE_DIR}/device.cpp ${CMAKE_CURRENT_SOURCE_DIR}/kernel.cpp)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${entry_sources})

# add_cpu_backends(<name> <rank> [TERNARY <name>] [CPU_FEATURES <feature>...])
function(add_cpu_backends name rank)
  cmake_parse_arguments(arg "" TERNARY CPU_FEATURES ${ARGN})
  add_library(${name}-kernels STATIC ${sources})
  set_target_properties(${name}-kernels PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(${name}-kernels PRIVATE tensai::sdk)
  list(TRANSFORM arg_CPU_FEATURES PREPEND -m OUTPUT_VARIABLE feature_options)
  # A multiply and an add fused in one tile size but not in another would break batch invariance.
  target_compile_options(${name}-kernels PRIVATE ${feature_options} -ffp-contract=off -fno-math-errno)

  foreach(plugin ${name} ${arg_TERNARY})
    tensai_add_plugin(${plugin} KIND backend SOURCES ${entry_sources} RANK ${rank}
      CPU_FEATURES ${arg_CPU_FEATURES})
    target_link_libraries(${plugin} PRIVATE ${name}-kernels)
    math(EXPR rank "${rank} + 200")
  endforeach()
  if(arg_TERNARY)
    target_compile_definitions(${arg_TERNARY} PRIVATE TENSAI_TERNARY_ONLY)
  endif()
endfunction()

add_cpu_backends(cpu-generic 0)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_cpu_backends(cpu-avx2 200 TERNARY cpu-ternary CPU_FEATURES avx2 fma f16c)
  add_cpu_backends(cpu-avx512 300 TERNARY cpu-ternary-avx512
    CPU_FEATURES avx2 fma f16c avx512f avx512bw avx512dq avx512vl avx512vnni)
endif()
