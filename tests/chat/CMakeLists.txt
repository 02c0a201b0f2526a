tensai_add_tests(chat tensai_text)
