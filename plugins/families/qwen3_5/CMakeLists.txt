tensai_add_plugin(qwen3_5 KIND family SOURCES qwen3_5.cpp
  ARCHITECTURES qwen35 qwen35moe qwen3_5 qwen3_5_text qwen3_5_moe qwen3_5_moe_text
    qwen3next qwen3_next)
