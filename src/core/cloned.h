#pragma once

// BATCHMILL_CLONED compiles a function for several kinds of processor, and picks one at run time.

// Included for the macro __GLIBC__, which is tested below.
#include <cstdlib>

#ifdef __has_feature
#if __has_feature(thread_sanitizer)
#define BATCHMILL_TSAN
#endif
#endif

// The loader picks a clone before ThreadSanitizer has started, which crashes, and only glibc's
// loader picks at all.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__) && \
    !defined(BATCHMILL_TSAN)
#define BATCHMILL_CLONED [[gnu::target_clones("avx2", "default")]]
#else
#define BATCHMILL_CLONED
#endif

// Clang cannot clone a template, so plain functions are cloned and the templates inlined into them.
#define BATCHMILL_INLINED [[gnu::always_inline]] inline
