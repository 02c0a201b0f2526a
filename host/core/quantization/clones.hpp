#pragma once

// Compiles a function once for each vector width, to be chosen at start-up. What it calls must be
// inlined to gain from that. The choice runs before the thread sanitizer is set up.
#if defined(__x86_64__) && !defined(TENSAI_THREAD_SANITIZER)
#define TENSAI_CLONED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define TENSAI_CLONED
#endif
