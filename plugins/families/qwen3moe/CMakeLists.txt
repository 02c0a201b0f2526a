tensai_add_plugin(qwen3moe KIND family SOURCES qwen3moe.cpp ARCHITECTURES qwen3moe qwen3_moe)
