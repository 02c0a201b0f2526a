tensai_add_plugin(qwen2 KIND family SOURCES qwen2.cpp ARCHITECTURES qwen2)
