tensai_add_plugin(qwen2moe KIND family SOURCES qwen2moe.cpp ARCHITECTURES qwen2moe qwen2_moe)
