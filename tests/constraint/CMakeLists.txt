add_executable(constrained_replies constrained_replies.cpp)
target_link_libraries(constrained_replies PRIVATE
  tensai_inference nlohmann_json::nlohmann_json)
target_compile_options(constrained_replies PRIVATE -O0)

add_test(NAME constraint COMMAND ${TENSAI_PYTHON} -B -m pytest -q -p no:cacheprovider
  ${CMAKE_CURRENT_SOURCE_DIR}/test_constraint.py)
set_tests_properties(constraint PROPERTIES
  LABELS constraint ENVIRONMENT CONSTRAINED_REPLIES=$<TARGET_FILE:constrained_replies>)
