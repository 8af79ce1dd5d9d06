/* The standard kernels that a model needs, at its shapes. */
#ifndef LLAMA_KERNELS_H
#define LLAMA_KERNELS_H

#include <tilert.h>

#include "checkpoint.h"

enum { PAGE_TOKENS = 16 };

typedef enum {
  EMBED,
  NORM,
  ADD_AND_NORM,
  PROJECT_QKV,
  ROTATE_AND_CACHE,
  ATTEND_TO_PROMPT,
  ATTEND_TO_CACHE,
  PROJECT_OUT,
  GATE_AND_UP,
  PROJECT_DOWN,
  PROJECT_LOGITS,
  PICK_TOKEN,
  KERNEL_COUNT
} Role;

void kernels_load(const Config* config, tilert_context* context, tilert_device* device,
                  tilert_kernel* out_kernels[KERNEL_COUNT]);
/* The same list, as `tilert tune` and `tilert pack` take it. */
void kernels_print_tuning_file(const Config* config);

#endif
