tensai_add_plugin(granite KIND family SOURCES granite.cpp
  ARCHITECTURES granite granitemoe granitemoeshared granitemoehybrid)
