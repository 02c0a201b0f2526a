tensai_add_plugin(qwen3 KIND family SOURCES qwen3.cpp ARCHITECTURES qwen3)
