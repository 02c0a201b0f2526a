tensai_add_plugin(mistral3 KIND family SOURCES mistral3.cpp ARCHITECTURES mistral3 ministral3)
