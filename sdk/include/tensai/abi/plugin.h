// The one symbol that a plugin exports, and how either side finds the other's interfaces.
//
// Rules for every header here: a struct that starts with `struct_size` grows only at its end, and
// zero in a new field means the old behaviour; the others never change. So read and write
// no more of the other side's struct than its `struct_size`. Pointers are borrowed for the length
// of a call unless a comment says otherwise. Whoever allocates frees.
#ifndef TENSAI_ABI_PLUGIN_H
#define TENSAI_ABI_PLUGIN_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The host loads any plugin of its own major version.
#define TENSAI_ABI_MAJOR 1
#define TENSAI_ABI_MINOR 1

// The section that holds a plugin's JSON manifest, which is read without loading any code.
#define TENSAI_MANIFEST_SECTION ".tensai_manifest"

enum {
  TENSAI_FAILED = 1,
  TENSAI_DEVICE_LOST,  // every later call on that device will fail too
};

typedef struct tensai_status {
  int32_t failed;  // 0, or one of the above
  // Set on failure. Valid until the same thread calls the same side again.
  const char* message;
} tensai_status;

typedef struct tensai_host {
  uint32_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  // A table that lives as long as the process, or null for an unknown id. Any thread.
  const void* (*get_interface)(const char* id);
} tensai_host;

typedef struct tensai_plugin {
  uint32_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  // Comes first, and may come again. `host` lives as long as the process. Fails if the host lacks
  // an interface that the plugin needs.
  tensai_status (*init)(const tensai_host* host);
  // As the host's. A plugin is never unloaded.
  const void* (*get_interface)(const char* id);
} tensai_plugin;

__attribute__((visibility("default"))) extern const tensai_plugin tensai_plugin_entry;

#ifdef __cplusplus
}
#endif

#endif
