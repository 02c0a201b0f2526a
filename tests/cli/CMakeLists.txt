# Debian's own, which has pytest and NumPy, whatever comes first in PATH.
find_program(TENSAI_PYTHON python3 HINTS /usr/bin REQUIRED)
file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite IN LISTS suites)
  cmake_path(GET suite STEM name)
  string(REPLACE test_ cli_ name ${name})
  add_test(NAME ${name} COMMAND ${TENSAI_PYTHON} -B -m pytest -q -p no:cacheprovider ${suite})
  set_tests_properties(${name} PROPERTIES
    LABELS cli ENVIRONMENT TENSAI_HOST=${PROJECT_BINARY_DIR}/bin/tensai-host)
endforeach()
