#include "checkpoint.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fail.h"

static const Element ELEMENTS[] = {{"BF16", "bfloat16", {TILERT_DTYPE_BFLOAT, 16, 1}},
                                   {"F16", "float16", {TILERT_DTYPE_FLOAT, 16, 1}},
                                   {"F32", "float32", {TILERT_DTYPE_FLOAT, 32, 1}}};

typedef struct {
  char path[PATH_MAX];
  char* bytes;
  size_t size;
} File;

/* Eight bytes that give the length of a JSON index, the index, and then the data that its offsets count from. */
typedef struct {
  File file;
  json_t* index;
  size_t data_at;
} Shard;

struct Checkpoint {
  const char* folder;
  const Element* element;
  Shard* shards;
  int shard_count;
};

/* False if the file is optional, and not there. */
static bool map_file(File* file, const char* folder, const char* name, bool is_optional) {
  snprintf(file->path, sizeof file->path, "%s/%s", folder, name);
  struct stat status;
  const int descriptor = open(file->path, O_RDONLY);
  if (descriptor < 0 && errno == ENOENT && is_optional) return false;
  if (descriptor < 0 || fstat(descriptor, &status) != 0) FAIL("cannot read %s: %s", file->path, strerror(errno));
  file->size = (size_t)status.st_size;
  if (file->size == 0) FAIL("%s is empty", file->path);
  file->bytes = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (file->bytes == MAP_FAILED) FAIL("cannot read %s: %s", file->path, strerror(errno));
  close(descriptor);
  return true;
}

static json_t* parse(const File* file, size_t from, size_t length) {
  json_error_t error;
  json_t* json = json_loadb(file->bytes + from, length, 0, &error);
  if (json == NULL) FAIL("%s:%d:%d: %s", file->path, error.line, error.column, error.text);
  return json;
}

/* ---- config.json and generation_config.json ---------------------------------------------------------------------- */

/* NULL if it is missing or null. */
static const json_t* field(const json_t* object, const char* key) {
  const json_t* value = json_object_get(object, key);
  return json_is_null(value) ? NULL : value;
}

/* It is required if `otherwise` is 0. */
static double positive(const json_t* object, const char* key, double otherwise) {
  const json_t* value = field(object, key);
  if (value == NULL && otherwise == 0) FAIL("config.json has no '%s'", key);
  if (value != NULL && !(json_number_value(value) > 0)) FAIL("'%s' in config.json must be a positive number", key);
  return value != NULL ? json_number_value(value) : otherwise;
}

static int64_t extent(const json_t* object, const char* key, int64_t otherwise) {
  const double number = positive(object, key, (double)otherwise);
  if (number > 1 << 24 || number != (double)(int64_t)number) FAIL("'%s' in config.json cannot be %g", key, number);
  return (int64_t)number;
}

static const char* text(const json_t* object, const char* key, const char* otherwise) {
  const json_t* value = field(object, key);
  if (value != NULL && !json_is_string(value)) FAIL("'%s' in config.json must be a string", key);
  return value != NULL ? json_string_value(value) : otherwise;
}

static void require_text(const json_t* object, const char* key, const char* wanted) {
  const char* found = text(object, key, wanted);
  if (strcmp(found, wanted) != 0) FAIL("'%s' in config.json is %s, and only %s is supported", key, found, wanted);
}

/* Version 5 of transformers gathered these under one key. */
static Rope read_rope(const json_t* json) {
  const json_t* keys = field(json, field(json, "rope_parameters") != NULL ? "rope_parameters" : "rope_scaling");
  if (keys != NULL && !json_is_object(keys)) FAIL("rope_parameters and rope_scaling in config.json must be objects");
  if (positive(keys, "partial_rotary_factor", positive(json, "partial_rotary_factor", 1)) != 1)
    FAIL("config.json has a partial_rotary_factor, which is not supported");
  const double theta = positive(keys, "rope_theta", positive(json, "rope_theta", 10000));
  const char* kind = text(keys, "rope_type", text(keys, "type", "default"));
  if (strcmp(kind, "default") == 0) return (Rope){theta, 1, 1, 2, 1};
  if (strcmp(kind, "llama3") != 0) FAIL("the rope_type in config.json is %s, and not default or llama3", kind);
  return (Rope){theta, positive(keys, "factor", 0), positive(keys, "low_freq_factor", 0),
                positive(keys, "high_freq_factor", 0), positive(keys, "original_max_position_embeddings", 0)};
}

/* NULL if the file is optional, and not there. */
static json_t* read_object(const char* folder, const char* name, bool is_optional) {
  File file;
  if (!map_file(&file, folder, name, is_optional)) return NULL;
  const size_t byte_order_mark = file.size >= 3 && memcmp(file.bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
  json_t* json = parse(&file, byte_order_mark, file.size - byte_order_mark);
  if (!json_is_object(json)) FAIL("%s must hold an object", file.path);
  munmap(file.bytes, file.size);
  return json;
}

/* As in transformers, config.json has a say only if there is no generation_config.json. A chat model often names the
 * end of its turn there alone. */
static void read_stop_tokens(const char* folder, const json_t* model, Config* config) {
  json_t* generation = read_object(folder, "generation_config.json", true);
  const char* name = generation != NULL ? "generation_config.json" : "config.json";
  const json_t* tokens = field(generation != NULL ? generation : model, "eos_token_id");
  const size_t count = json_is_array(tokens) ? json_array_size(tokens) : tokens != NULL;
  if (count > MAX_STOP_TOKENS) FAIL("'eos_token_id' in %s has over %d tokens", name, MAX_STOP_TOKENS);
  for (size_t index = 0; index < count; ++index) {
    const json_t* token = json_is_array(tokens) ? json_array_get(tokens, index) : tokens;
    if (!json_is_integer(token)) FAIL("'eos_token_id' in %s must be an integer, or a list of them", name);
    config->stop_tokens[config->stop_token_count++] = json_integer_value(token);
  }
  json_decref(generation);
}

static Config read_config(const char* folder) {
  json_t* json = read_object(folder, "config.json", false);
  require_text(json, "model_type", "llama");
  require_text(json, "hidden_act", "silu");
  if (json_is_true(field(json, "attention_bias")) || json_is_true(field(json, "mlp_bias")))
    FAIL("config.json asks for biases, which are not supported");

  Config config = {.layers = extent(json, "num_hidden_layers", 0),
                   .hidden = extent(json, "hidden_size", 0),
                   .intermediate = extent(json, "intermediate_size", 0),
                   .heads = extent(json, "num_attention_heads", 0),
                   .vocabulary = extent(json, "vocab_size", 0),
                   .epsilon = positive(json, "rms_norm_eps", 1e-6),
                   .rope = read_rope(json),
                   .ties_embeddings = json_is_true(field(json, "tie_word_embeddings"))};
  config.kv_heads = extent(json, "num_key_value_heads", config.heads);
  config.head_dim = extent(json, "head_dim", config.hidden / config.heads);
  read_stop_tokens(folder, json, &config);
  json_decref(json);
  return config;
}

/* ---- safetensors ------------------------------------------------------------------------------------------------ */

static void open_shard(Shard* shard, const char* folder, const char* name) {
  map_file(&shard->file, folder, name, false);
  uint64_t length = UINT64_MAX;
  if (shard->file.size > sizeof length) memcpy(&length, shard->file.bytes, sizeof length);
  if (length >= shard->file.size || length + sizeof length > shard->file.size)
    FAIL("%s is cut short, or is no safetensors file; is it a Git LFS pointer?", shard->file.path);
  shard->index = parse(&shard->file, sizeof length, length);
  shard->data_at = sizeof length + length;
}

static int is_shard(const struct dirent* entry) { return fnmatch("*.safetensors", entry->d_name, FNM_PERIOD) == 0; }

static const Shard* shard_with(const Checkpoint* checkpoint, const char* name) {
  const Shard* found = NULL;
  for (const Shard* shard = checkpoint->shards; shard < checkpoint->shards + checkpoint->shard_count; ++shard) {
    if (field(shard->index, name) == NULL) continue;
    if (found != NULL) FAIL("both %s and %s have %s; is one left over?", found->file.path, shard->file.path, name);
    found = shard;
  }
  if (found == NULL) FAIL("no .safetensors file in %s has %s", checkpoint->folder, name);
  return found;
}

static const Element* element_of(const Checkpoint* checkpoint, const char* name) {
  const char* dtype = json_string_value(field(field(shard_with(checkpoint, name)->index, name), "dtype"));
  for (size_t index = 0; dtype != NULL && index < sizeof ELEMENTS / sizeof *ELEMENTS; ++index) {
    if (strcmp(dtype, ELEMENTS[index].in_safetensors) == 0) return &ELEMENTS[index];
  }
  FAIL("%s is of %s, and not of BF16, F16 or F32", name, dtype != NULL ? dtype : "no dtype");
}

Checkpoint* checkpoint_open(const char* folder, Config* out_config) {
  *out_config = read_config(folder);
  struct dirent** entries;
  const int count = scandir(folder, &entries, is_shard, alphasort);
  if (count <= 0) FAIL("there is no .safetensors file in %s", folder);
  Checkpoint* checkpoint = zeroed(1, sizeof *checkpoint);
  *checkpoint = (Checkpoint){.folder = folder, .shards = zeroed(count, sizeof(Shard)), .shard_count = count};
  for (int index = 0; index < count; ++index) {
    open_shard(&checkpoint->shards[index], folder, entries[index]->d_name);
    free(entries[index]);
  }
  free((void*)entries);
  out_config->element = checkpoint->element = element_of(checkpoint, "model.embed_tokens.weight");
  return checkpoint;
}

const void* checkpoint_weight(const Checkpoint* checkpoint, const char* name, int64_t rows, int64_t columns) {
  const Shard* shard = shard_with(checkpoint, name);
  const json_t* entry = field(shard->index, name);
  if (element_of(checkpoint, name) != checkpoint->element)
    FAIL("%s is not of %s, as the embeddings are", name, checkpoint->element->name);
  json_t* shape =
      rows > 0 ? json_pack("[II]", (json_int_t)rows, (json_int_t)columns) : json_pack("[I]", (json_int_t)columns);
  if (!json_equal(shape, field(entry, "shape")))
    FAIL("%s does not have the shape %s that config.json implies", name, json_dumps(shape, 0));
  json_decref(shape);

  const uint64_t begin = json_integer_value(json_array_get(field(entry, "data_offsets"), 0));
  const uint64_t end = json_integer_value(json_array_get(field(entry, "data_offsets"), 1));
  const uint64_t bytes = (rows > 0 ? rows : 1) * columns * checkpoint->element->dtype.bits / 8;
  if (end > shard->file.size - shard->data_at || begin > end || end - begin != bytes)
    FAIL("%s is cut short or damaged: it lacks the %" PRIu64 " bytes of %s", shard->file.path, bytes, name);
  return shard->file.bytes + shard->data_at + begin;
}

void checkpoint_close(Checkpoint* checkpoint) {
  for (int index = 0; index < checkpoint->shard_count; ++index) {
    json_decref(checkpoint->shards[index].index);
    munmap(checkpoint->shards[index].file.bytes, checkpoint->shards[index].file.size);
  }
  free(checkpoint->shards);
  free(checkpoint);
}
