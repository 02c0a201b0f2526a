tensai_add_plugin(gpt2 KIND family SOURCES gpt2.cpp ARCHITECTURES gpt2)
