tensai_add_plugin(gemma4 KIND family SOURCES gemma4.cpp
  ARCHITECTURES gemma4 gemma4_text gemma4_unified gemma4_unified_text)
