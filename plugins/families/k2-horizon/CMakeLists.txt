tensai_add_plugin(k2-horizon KIND family SOURCES k2_horizon.cpp
  ARCHITECTURES k2-horizon k2_horizon)
