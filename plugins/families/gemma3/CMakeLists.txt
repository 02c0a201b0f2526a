tensai_add_plugin(gemma3 KIND family SOURCES gemma3.cpp
  ARCHITECTURES gemma3 gemma3_text gemma-embedding)
