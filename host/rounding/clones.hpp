#pragma once

// Compiles a function once for each vector width, to be chosen at start-up. What it calls must be
// inlined to gain from that.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define TENSAI_CLONED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define TENSAI_CLONED
#endif
