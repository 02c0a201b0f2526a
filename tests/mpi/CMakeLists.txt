if(TARGET mpi)
  tensai_add_python_tests(mpi LABELS mpi ENVIRONMENT "${TENSAI_PROGRAM_ENVIRONMENT}")
endif()
