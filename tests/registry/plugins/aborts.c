// Ends the process if it is ever loaded.
#include <stdlib.h>

#include "tensai/abi/plugin.h"

__attribute__((constructor)) static void on_load(void) { abort(); }

const tensai_plugin tensai_plugin_entry = {.struct_size = sizeof(tensai_plugin)};
