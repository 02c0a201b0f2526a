// Optional, for a backend whose state lies in the host's memory. It lets the host keep pages on
// disk, and put them back in a later process that has the same build of the backend.
#ifndef TENSAI_ABI_PAGES_H
#define TENSAI_ABI_PAGES_H

#include <stdint.h>

#define TENSAI_PAGES_ID "tensai.pages/1"

typedef struct tensai_pages_interface {
  uint32_t struct_size;
  // The `page_bytes` of one page of what `create_state` made. They are all that the page holds, and
  // mean the same under any number. Valid as long as the state. Any thread, also during a step.
  void* (*address)(void* state, uint32_t page);
} tensai_pages_interface;

#endif
