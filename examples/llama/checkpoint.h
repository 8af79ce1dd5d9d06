/* A folder as Hugging Face's save_pretrained writes it: config.json, one or more .safetensors files, and perhaps
 * generation_config.json. */
#ifndef LLAMA_CHECKPOINT_H
#define LLAMA_CHECKPOINT_H

#include <stdbool.h>
#include <tilert.h>

enum { MAX_STOP_TOKENS = 16 };

typedef struct {
  const char* in_safetensors; /* "BF16" */
  const char* name;           /* "bfloat16" */
  tilert_dtype dtype;
} Element;

/* Llama 3.1 slows the rotations that are too slow to have gone round in training. A factor of 1 changes nothing. */
typedef struct {
  double theta, factor, low_frequency_factor, high_frequency_factor, trained_positions;
} Rope;

typedef struct {
  int64_t layers, hidden, intermediate, heads, kv_heads, head_dim, vocabulary;
  double epsilon;
  Rope rope;
  bool ties_embeddings;
  int64_t stop_tokens[MAX_STOP_TOKENS];
  int stop_token_count;
  const Element* element; /* Of every weight, and of the activations. */
} Config;

typedef struct Checkpoint Checkpoint;

Checkpoint* checkpoint_open(const char* folder, Config* out_config);
/* The bytes of a weight, which must be [rows, columns], or [columns] if `rows` is 0. */
const void* checkpoint_weight(const Checkpoint* checkpoint, const char* name, int64_t rows, int64_t columns);
void checkpoint_close(Checkpoint* checkpoint);

#endif
