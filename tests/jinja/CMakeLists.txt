tensai_add_tests(jinja tensai_text rapidcheck)
