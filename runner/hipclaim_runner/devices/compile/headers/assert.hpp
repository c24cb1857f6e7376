// <assert.h>, which takes effect again each time that it is included.
#undef assert
#ifdef NDEBUG
#define assert(...) void()
#else
// A source may yet define NDEBUG, and count on <hip/hip_runtime.h> for this header.
#define assert(...)                                                                \
  (sizeof(HIPCLAIM_EXPANDED(NDEBUG)) != sizeof("NDEBUG") || (__VA_ARGS__) ? void() \
                                                                          : __hipclaim_trap())
#endif
