// A plugin in C, which also shows that the ABI's headers are C.
#include "tensai/abi/backend.h"
#include "tensai/abi/family.h"

static tensai_status init(const tensai_host* host) {
  const tensai_status status = {host->get_interface("tensai.oracle/9") == 0, "no oracle here"};
  return status;
}

const tensai_plugin tensai_plugin_entry = {sizeof(tensai_plugin), TENSAI_ABI_MAJOR,
                                           TENSAI_ABI_MINOR, init, 0};
