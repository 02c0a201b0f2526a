tensai_add_plugin(gpt-oss KIND family SOURCES gpt_oss.cpp ARCHITECTURES gpt-oss gpt_oss)
