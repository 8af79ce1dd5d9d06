/* Every error ends the program, with one line that names its cause. */
#ifndef LLAMA_FAIL_H
#define LLAMA_FAIL_H

#include <stdio.h>
#include <stdlib.h>
#include <tilert.h>

#define FAIL(...) (fprintf(stderr, "error: " __VA_ARGS__), fputc('\n', stderr), exit(EXIT_FAILURE))

static inline void require(tilert_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", tilert_error_message(error));
  exit(EXIT_FAILURE);
}

static inline void* zeroed(size_t count, size_t size) {
  void* memory = calloc(count, size);
  if (memory == NULL) FAIL("out of memory");
  return memory;
}

#endif
