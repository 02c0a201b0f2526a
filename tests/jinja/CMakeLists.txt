tensai_add_tests(jinja tensai_jinja rapidcheck)
