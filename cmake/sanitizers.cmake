# Builds under sanitizers, which need Clang. scripts/test.sh and scripts/fuzz.sh make them.

set(TILERT_SANITIZE "" CACHE STRING "address (with undefined behaviour, and ready for libFuzzer) or thread")

if(TILERT_SANITIZE STREQUAL "address")
  set(sanitizers address,undefined,fuzzer-no-link)
  # For code that runs kernels: no fuzzer reaches it, and counting its branches would slow the tests.
  set(TILERT_FIBER_OPTIONS -fno-sanitize=fuzzer-no-link)
elseif(TILERT_SANITIZE STREQUAL "thread")
  set(sanitizers thread)
  # For code that runs on fibers: the sanitizer's copy of the call stack would keep the frames of those that are dropped.
  set(TILERT_FIBER_OPTIONS -fno-sanitize-thread-func-entry-exit)
elseif(TILERT_SANITIZE)
  message(FATAL_ERROR "TILERT_SANITIZE is '${TILERT_SANITIZE}', and not address or thread")
else()
  return()
endif()

# Generated code does not carry the types that the `function` check reads before a call. A fiber that is dropped would
# leak the frames that `use-after-return` keeps off the stack.
add_compile_options(-fsanitize=${sanitizers} -fno-sanitize=function -fno-sanitize-recover=all -gline-tables-only
  $<$<NOT:$<STREQUAL:${TILERT_SANITIZE},thread>>:-fsanitize-address-use-after-return=never>)
add_link_options(-fsanitize=${sanitizers})
