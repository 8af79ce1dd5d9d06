#include "model.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "fail.h"
#include "graph.h"

typedef struct {
  char *attention_norm, *qkv, *out, *mlp_norm, *gate_and_up, *down;
  char *keys, *values; /* [pages, kv_heads, PAGE_TOKENS, head_dim] */
} Layer;

/* What the host tells the kernels of a step lies in rows of one buffer, so that one copy brings it all. */
typedef enum { IDS, POSITIONS, SLOTS, BOUNDS, LENGTH, CONTROL_ROWS } Control;

struct Model {
  Config config;
  tilert_device* device;
  tilert_memory memory;
  tilert_kernel* const* kernels;
  tilert_launch_options launch;
  Graph* decode_graph; /* NULL but on a CUDA device. */

  Layer* layers;
  char *embeddings, *final_norm, *unembeddings, *cosines, *sines;

  int64_t prompt_tokens, pages, length;
  int32_t *host_page_table, *host_control;
  char *page_table, *control;

  /* Activations, with a row for each token of the prompt. */
  char *residual, *midway, *update, *normed, *qkv, *queries, *prompt_keys, *prompt_values, *attended, *inner;
  char *logits, *picked;
};

static const tilert_dtype INT32 = {TILERT_DTYPE_INT, 32, 1};
static const tilert_dtype FLOAT32 = {TILERT_DTYPE_FLOAT, 32, 1};

/* ---- One step --------------------------------------------------------------------------------------------------- */

/* These need a `model` in scope. A tensor is described in place, and lasts to the end of the block. */
#define COUNT(type, ...) (sizeof((type[]){__VA_ARGS__}) / sizeof(type))
#define TYPED(dtype, address, ...)                                                            \
  {                                                                                           \
    .tensor = &(tilert_tensor) {                                                              \
      address, model->memory, COUNT(int64_t, __VA_ARGS__), dtype, (int64_t[]) { __VA_ARGS__ } \
    }                                                                                         \
  }
#define TENSOR(address, ...) TYPED(model->config.element->dtype, address, __VA_ARGS__)
#define LAUNCH(role, ...)                                                              \
  require(tilert_kernel_launch(model->kernels[role], (tilert_argument[]){__VA_ARGS__}, \
                               COUNT(tilert_argument, __VA_ARGS__), &model->launch))
#define ABSENT {.tensor = NULL}

static size_t bytes_of(const Model* model, int64_t elements) {
  return elements * model->config.element->dtype.bits / 8;
}

/* Rows start on 256 bytes, as tensors must to get a kernel's fast variant. */
static int64_t control_width(int64_t tokens) { return (tokens / 64 + 1) * 64; }

static char* control_row(const Model* model, Control row, int64_t tokens) {
  return model->control + row * control_width(tokens) * sizeof(int32_t);
}

static void project(const Model* model, Role role, char* in, char* weights, char* out, int64_t m, int64_t n,
                    int64_t k) {
  LAUNCH(role, TENSOR(in, m, k), TENSOR(weights, n, k), ABSENT, TENSOR(out, m, n));
}

/* sum = update + residual, and model->normed is its norm. */
static void add_and_norm(const Model* model, char* update, char* residual, char* weights, char* sum, int64_t tokens) {
  const int64_t hidden = model->config.hidden;
  LAUNCH(ADD_AND_NORM, TENSOR(update, tokens, hidden), TENSOR(residual, tokens, hidden), TENSOR(weights, hidden),
         TENSOR(model->normed, tokens, hidden), TENSOR(sum, tokens, hidden));
}

/* Splits model->qkv into turned queries, and turned keys and values at their slots of a cache. */
static void rotate_and_cache(const Model* model, int64_t tokens, Control slots, char* keys, char* values, int64_t pages,
                             int64_t page_tokens) {
  const Config* c = &model->config;
  const int64_t positions = model->pages * PAGE_TOKENS;
  LAUNCH(ROTATE_AND_CACHE, TENSOR(model->qkv, tokens, c->heads + 2 * c->kv_heads, c->head_dim),
         TYPED(FLOAT32, model->cosines, positions, c->head_dim / 2),
         TYPED(FLOAT32, model->sines, positions, c->head_dim / 2),
         TYPED(INT32, control_row(model, POSITIONS, tokens), tokens),
         TYPED(INT32, control_row(model, slots, tokens), tokens), TENSOR(model->queries, tokens, c->heads, c->head_dim),
         TENSOR(keys, pages, c->kv_heads, page_tokens, c->head_dim),
         TENSOR(values, pages, c->kv_heads, page_tokens, c->head_dim));
}

static void attend(const Model* model, const Layer* layer, int64_t tokens) {
  const Config* c = &model->config;
  const tilert_argument queries = TENSOR(model->queries, tokens, c->heads, c->head_dim);
  const tilert_argument attended = TENSOR(model->attended, tokens, c->heads, c->head_dim);
  rotate_and_cache(model, tokens, SLOTS, layer->keys, layer->values, model->pages, PAGE_TOKENS);
  if (tokens == 1) {
    LAUNCH(ATTEND_TO_CACHE, queries, TENSOR(layer->keys, model->pages, c->kv_heads, PAGE_TOKENS, c->head_dim),
           TENSOR(layer->values, model->pages, c->kv_heads, PAGE_TOKENS, c->head_dim),
           TYPED(INT32, model->page_table, 1, model->pages), TYPED(INT32, control_row(model, LENGTH, 1), 1), attended);
    return;
  }
  /* A prompt's attention reads its keys in order, which is a cache with a page for each token. */
  rotate_and_cache(model, tokens, POSITIONS, model->prompt_keys, model->prompt_values, tokens, 1);
  const tilert_argument bounds = TYPED(INT32, control_row(model, BOUNDS, tokens), 2);
  const tilert_argument longest = {.kind = TILERT_ARGUMENT_INTEGER, .integer = tokens};
  LAUNCH(ATTEND_TO_PROMPT, queries, TENSOR(model->prompt_keys, tokens, c->kv_heads, c->head_dim),
         TENSOR(model->prompt_values, tokens, c->kv_heads, c->head_dim), bounds, bounds, longest, attended);
}

/* Takes model->normed and ->residual, and leaves the layer's result as the sum of ->midway and ->update. */
static void run_layer(const Model* model, const Layer* layer, int64_t tokens) {
  const Config* c = &model->config;
  const int64_t qkv = (c->heads + 2 * c->kv_heads) * c->head_dim;
  project(model, PROJECT_QKV, model->normed, layer->qkv, model->qkv, tokens, qkv, c->hidden);
  attend(model, layer, tokens);
  project(model, PROJECT_OUT, model->attended, layer->out, model->update, tokens, c->hidden, c->heads * c->head_dim);
  add_and_norm(model, model->update, model->residual, layer->mlp_norm, model->midway, tokens);
  LAUNCH(GATE_AND_UP, TENSOR(model->normed, tokens, c->hidden),
         TENSOR(layer->gate_and_up, 2 * c->intermediate, c->hidden), TENSOR(model->inner, tokens, c->intermediate));
  project(model, PROJECT_DOWN, model->inner, layer->down, model->update, tokens, c->hidden, c->intermediate);
}

/* Launches all of a step, which is the whole prompt or one token. It waits for nothing, so it can be captured. */
static void run_step(const Model* model, int64_t tokens) {
  const Config* c = &model->config;
  const tilert_argument residual = TENSOR(model->residual, tokens, c->hidden);
  LAUNCH(EMBED, TYPED(INT32, control_row(model, IDS, tokens), tokens),
         TENSOR(model->embeddings, c->vocabulary, c->hidden), residual);
  LAUNCH(NORM, residual, ABSENT, TENSOR(model->layers[0].attention_norm, c->hidden),
         TENSOR(model->normed, tokens, c->hidden), ABSENT);
  for (const Layer* layer = model->layers; layer < model->layers + c->layers; ++layer) {
    if (layer > model->layers)
      add_and_norm(model, model->update, model->midway, layer->attention_norm, model->residual, tokens);
    run_layer(model, layer, tokens);
  }
  const size_t last_row = bytes_of(model, (tokens - 1) * c->hidden);
  const tilert_argument logits = TYPED(FLOAT32, model->logits, 1, c->vocabulary);
  add_and_norm(model, model->update + last_row, model->midway + last_row, model->final_norm, model->residual, 1);
  LAUNCH(PROJECT_LOGITS, TENSOR(model->normed, 1, c->hidden), TENSOR(model->unembeddings, c->vocabulary, c->hidden),
         ABSENT, logits);
  LAUNCH(PICK_TOKEN, logits, TYPED(INT32, model->picked, 1));
}

static void copy(const Model* model, void* to, const void* from, size_t bytes) {
  require(tilert_device_copy(model->device, to, from, bytes, model->launch.stream));
}

static int32_t extend(Model* model, const int32_t* ids, int64_t tokens) {
  const int64_t width = control_width(tokens);
  int32_t* rows = model->host_control;
  for (int64_t token = 0; token < tokens; ++token) {
    const int32_t position = (int32_t)model->length++;
    rows[IDS * width + token] = ids[token];
    rows[POSITIONS * width + token] = position;
    rows[SLOTS * width + token] = model->host_page_table[position / PAGE_TOKENS] * PAGE_TOKENS + position % PAGE_TOKENS;
  }
  rows[BOUNDS * width] = 0;
  rows[BOUNDS * width + 1] = rows[LENGTH * width] = (int32_t)model->length;
  copy(model, model->control, rows, CONTROL_ROWS * width * sizeof *rows);

  if (tokens == 1 && model->decode_graph != NULL) {
    graph_launch(model->decode_graph, model->launch.stream);
  } else {
    run_step(model, tokens);
  }
  int32_t picked;
  copy(model, &picked, model->picked, sizeof picked);
  return picked;
}

int32_t model_prefill(Model* model, const int32_t* prompt) {
  model->length = 0;
  return extend(model, prompt, model->prompt_tokens);
}

int32_t model_decode(Model* model, int32_t token) { return extend(model, &token, 1); }

void model_read_logits(const Model* model, float* out_logits) {
  copy(model, out_logits, model->logits, model->config.vocabulary * sizeof(float));
}

/* ---- Setting up ------------------------------------------------------------------------------------------------- */

static char* allocate(const Model* model, size_t bytes) {
  void* address;
  require(tilert_device_allocate(model->device, bytes, &address));
  return address;
}

static char* upload(const Model* model, const void* from, size_t bytes) {
  char* to = allocate(model, bytes);
  copy(model, to, from, bytes);
  return to;
}

typedef struct {
  const char* name;
  int64_t rows; /* 0 for a vector. */
} Part;

/* Weights of one width, stacked, so that one product does the work of all. */
static char* load_parts(const Model* model, const Checkpoint* checkpoint, const char* prefix, int64_t columns,
                        const Part* parts, size_t count) {
  int64_t rows = 0;
  for (const Part* part = parts; part < parts + count; ++part) rows += part->rows > 0 ? part->rows : 1;
  char* stack = allocate(model, bytes_of(model, rows * columns));
  char* next = stack;
  for (const Part* part = parts; part < parts + count; ++part) {
    char name[128];
    snprintf(name, sizeof name, "%s%s.weight", prefix, part->name);
    const size_t bytes = bytes_of(model, (part->rows > 0 ? part->rows : 1) * columns);
    copy(model, next, checkpoint_weight(checkpoint, name, part->rows, columns), bytes);
    next += bytes;
  }
  return stack;
}

#define LOAD(prefix, columns, ...) \
  load_parts(model, checkpoint, prefix, columns, (Part[]){__VA_ARGS__}, COUNT(Part, __VA_ARGS__))

static void load_weights(Model* model, const Checkpoint* checkpoint) {
  const Config* c = &model->config;
  const int64_t q = c->heads * c->head_dim;
  const int64_t kv = c->kv_heads * c->head_dim;
  model->embeddings = LOAD("model.", c->hidden, {"embed_tokens", c->vocabulary});
  model->final_norm = LOAD("model.", c->hidden, {"norm", 0});
  model->unembeddings = c->ties_embeddings ? model->embeddings : LOAD("", c->hidden, {"lm_head", c->vocabulary});
  model->layers = zeroed(c->layers, sizeof(Layer));
  for (int64_t index = 0; index < c->layers; ++index) {
    char in[48];
    snprintf(in, sizeof in, "model.layers.%" PRId64 ".", index);
    Layer* layer = &model->layers[index];
    layer->attention_norm = LOAD(in, c->hidden, {"input_layernorm", 0});
    layer->qkv = LOAD(in, c->hidden, {"self_attn.q_proj", q}, {"self_attn.k_proj", kv}, {"self_attn.v_proj", kv});
    layer->out = LOAD(in, q, {"self_attn.o_proj", c->hidden});
    layer->mlp_norm = LOAD(in, c->hidden, {"post_attention_layernorm", 0});
    layer->gate_and_up = LOAD(in, c->hidden, {"mlp.gate_proj", c->intermediate}, {"mlp.up_proj", c->intermediate});
    layer->down = LOAD(in, c->intermediate, {"mlp.down_proj", c->hidden});
  }
}

/* Radians for each position, of the pair that is `share` of the way along a head. */
static double frequency_of(const Rope* rope, double share) {
  const double frequency = pow(rope->theta, -share);
  const double turns = rope->trained_positions * frequency / (2 * M_PI);
  const double kept = (turns - rope->low_frequency_factor) / (rope->high_frequency_factor - rope->low_frequency_factor);
  const double blend = fmin(fmax(kept, 0), 1);
  return frequency * (blend + (1 - blend) / rope->factor);
}

static char* tabulate_angles(const Model* model, double (*function)(double)) {
  const int64_t positions = model->pages * PAGE_TOKENS;
  const int64_t pairs = model->config.head_dim / 2;
  float* table = zeroed(positions * pairs, sizeof(float));
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const double frequency = frequency_of(&model->config.rope, (double)pair / (double)pairs);
    for (int64_t position = 0; position < positions; ++position)
      table[position * pairs + pair] = (float)function((double)position * frequency);
  }
  char* on_device = upload(model, table, positions * pairs * sizeof(float));
  free(table);
  return on_device;
}

static void allocate_cache(Model* model) {
  const Config* c = &model->config;
  const size_t bytes = bytes_of(model, model->pages * c->kv_heads * PAGE_TOKENS * c->head_dim);
  for (Layer* layer = model->layers; layer < model->layers + c->layers; ++layer) {
    layer->keys = allocate(model, bytes);
    layer->values = allocate(model, bytes);
  }
  /* A server would take these from a free list as its sequences grow. Any order will do. */
  model->host_page_table = zeroed(model->pages, sizeof(int32_t));
  for (int64_t page = 0; page < model->pages; ++page) model->host_page_table[page] = (int32_t)(model->pages - 1 - page);
  model->page_table = upload(model, model->host_page_table, model->pages * sizeof(int32_t));
}

static void allocate_activations(Model* model) {
  const Config* c = &model->config;
  const size_t column = bytes_of(model, model->prompt_tokens);
  const int64_t q = c->heads * c->head_dim;
  const int64_t kv = c->kv_heads * c->head_dim;
  model->residual = allocate(model, column * c->hidden);
  model->midway = allocate(model, column * c->hidden);
  model->update = allocate(model, column * c->hidden);
  model->normed = allocate(model, column * c->hidden);
  model->qkv = allocate(model, column * (q + 2 * kv));
  model->queries = allocate(model, column * q);
  model->prompt_keys = allocate(model, column * kv);
  model->prompt_values = allocate(model, column * kv);
  model->attended = allocate(model, column * q);
  model->inner = allocate(model, column * c->intermediate);
  model->logits = allocate(model, c->vocabulary * sizeof(float));
  model->picked = allocate(model, sizeof(int32_t));
  model->host_control = zeroed(CONTROL_ROWS * control_width(model->prompt_tokens), sizeof(int32_t));
  model->control = allocate(model, CONTROL_ROWS * control_width(model->prompt_tokens) * sizeof(int32_t));
}

/* `sizes` may name more than the kernel has. */
static size_t workspace_of(const tilert_kernel* kernel, tilert_size* sizes, size_t count) {
  tilert_kernel_info info = {.struct_size = sizeof info};
  require(tilert_kernel_get_info(kernel, &info));
  size_t its_own = 0;
  for (size_t index = 0; index < count; ++index) {
    for (size_t name = 0; name < info.size_count; ++name) {
      if (strcmp(sizes[index].name, info.size_names[name]) == 0) sizes[its_own++] = sizes[index];
    }
  }
  size_t bytes;
  require(tilert_kernel_workspace_at(kernel, sizes, its_own, &bytes));
  return bytes;
}

/* The kernels run one after another, so one workspace serves them all. */
static void allocate_workspace(Model* model) {
  const int64_t steps[] = {1, model->prompt_tokens};
  for (Role role = 0; role < KERNEL_COUNT; ++role) {
    for (int step = 0; step < (role == PROJECT_LOGITS ? 1 : 2); ++step) {
      tilert_size sizes[] = {{"M", steps[step]}, {"rows", 1}, {"batch", 1}, {"table_width", model->pages}};
      const size_t bytes = workspace_of(model->kernels[role], sizes, sizeof sizes / sizeof *sizes);
      if (bytes > model->launch.workspace_bytes) model->launch.workspace_bytes = bytes;
    }
  }
  model->launch.workspace = allocate(model, model->launch.workspace_bytes);
}

Model* model_create(const Config* config, const Checkpoint* checkpoint, tilert_device* device,
                    tilert_kernel* const kernels[KERNEL_COUNT], int64_t prompt_tokens, int64_t most_tokens) {
  tilert_device_info info = {.struct_size = sizeof info};
  require(tilert_device_get_info(device, &info));
  const bool is_cuda = info.memory.kind == TILERT_MEMORY_CUDA;
  Model* model = zeroed(1, sizeof *model);
  *model = (Model){.config = *config,
                   .device = device,
                   .memory = info.memory,
                   .kernels = kernels,
                   .launch = {.struct_size = sizeof model->launch,
                              .stream = is_cuda ? stream_create(info.memory.ordinal) : 0,
                              .flags = TILERT_LAUNCH_DEPENDENT},
                   .prompt_tokens = prompt_tokens,
                   .pages = (most_tokens + PAGE_TOKENS - 1) / PAGE_TOKENS};
  load_weights(model, checkpoint);
  model->cosines = tabulate_angles(model, cos);
  model->sines = tabulate_angles(model, sin);
  allocate_cache(model);
  allocate_activations(model);
  allocate_workspace(model);
  if (is_cuda) {
    graph_begin(model->launch.stream);
    run_step(model, 1);
    model->decode_graph = graph_end(model->launch.stream);
  }
  return model;
}

void model_destroy(Model* model) {
  if (model->decode_graph != NULL) {
    graph_destroy(model->decode_graph);
    stream_destroy(model->launch.stream, model->memory.ordinal);
  }
  free(model->layers);
  free(model->host_page_table);
  free(model->host_control);
  free(model);
}
