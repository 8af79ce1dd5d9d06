/* A Llama on a device, with the cache of one sequence. */
#ifndef LLAMA_MODEL_H
#define LLAMA_MODEL_H

#include "checkpoint.h"
#include "kernels.h"

typedef struct Model Model;

/* With room for a prompt of `prompt_tokens`, in a sequence of `most_tokens`. The kernels stay the caller's. */
Model* model_create(const Config* config, const Checkpoint* checkpoint, tilert_device* device,
                    tilert_kernel* const kernels[KERNEL_COUNT], int64_t prompt_tokens, int64_t most_tokens);
/* Each returns the likeliest token to come next. The first starts the sequence, and the second adds one token to it. */
int32_t model_prefill(Model* model, const int32_t* prompt);
int32_t model_decode(Model* model, int32_t token);
/* Those that the last token was picked from, one for each of the vocabulary. */
void model_read_logits(const Model* model, float* out_logits);
/* Its memory on the device goes with the device. */
void model_destroy(Model* model);

#endif
