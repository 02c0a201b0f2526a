tensai_add_tests(chat tensai_chat tensai_jinja)
