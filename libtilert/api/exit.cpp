// The host may call exit while a job or another of its threads is compiling, which would then use LLVM's static objects
// after their destruction. So none of the library's is ever destroyed: the linker sends their registration here.

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int __wrap___cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/, void* /*library*/) { return 0; }
