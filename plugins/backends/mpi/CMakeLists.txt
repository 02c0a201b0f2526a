pkg_check_modules(OpenMPI IMPORTED_TARGET ompi-c)
if(NOT OpenMPI_FOUND)
  message(STATUS "The mpi backend is left out: install libopenmpi-dev to build it")
  return()
endif()

# Behind cpu-generic, so that no model's placement loads the MPI library.
tensai_add_plugin(mpi KIND backend SOURCES mpi.cpp RANK -100)
target_link_libraries(mpi PRIVATE PkgConfig::OpenMPI)
target_compile_definitions(mpi PRIVATE OMPI_SKIP_MPICXX)
