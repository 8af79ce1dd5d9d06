#include "kernels.h"

#include <inttypes.h>

#include "fail.h"

enum { MAX_DEFINES = 6 };

typedef struct {
  const char* name;
  char value[32];
} Define;

typedef struct {
  const char* source;
  const char* entry;
  const char* tuning; /* Lines of the tuning file. */
  Define defines[MAX_DEFINES];
} Wanted;

static Define integer(const char* name, int64_t value) {
  Define define = {name};
  snprintf(define.value, sizeof define.value, "%" PRId64, value);
  return define;
}

static Define real(const char* name, double value) {
  Define define = {name};
  snprintf(define.value, sizeof define.value, "%.9g", value);
  return define;
}

static Define word(const char* name, const char* value) {
  Define define = {name};
  snprintf(define.value, sizeof define.value, "%s", value);
  return define;
}

static Wanted wanted_for(Role role, const Config* config) {
  /* A launch runs what was tuned at the nearest size, so these serve decoding and long prompts. */
  const char* matrix = "sizes = { M = [1, 512] }";
  const char* row = "sizes = { rows = 1 }";
  const char* cache =
      "sizes = { batch = 1, pages = 1024, table_width = 64 }\n"
      "inputs = { Lengths = { min = 768, max = 768 }, Table = { min = 0, max = 1023 } }";
  const char* untuned = "tune = false";

  const Define dtype = word("dtype", config->element->name);
  const Define eps = real("eps", config->epsilon);
  const Define heads = integer("heads", config->heads);
  const Define kv_heads = integer("kv_heads", config->kv_heads);
  const Define dim = integer("dim", config->head_dim);
  const int64_t hidden = config->hidden;
  const int64_t qkv = (config->heads + 2 * config->kv_heads) * config->head_dim;
  const int64_t attended = config->heads * config->head_dim;
  const int64_t inner = config->intermediate;

  /* clang-format off */
  const Wanted table[KERNEL_COUNT] = {
      [EMBED]            = {"std.embedding", "embedding", untuned, {dtype, integer("dim", hidden)}},
      [NORM]             = {"std.rmsnorm", "rmsnorm", untuned, {dtype, integer("cols", hidden), eps}},
      [ADD_AND_NORM]     = {"std.rmsnorm", "rmsnorm", row,
                            {dtype, integer("cols", hidden), eps, word("residual", "True")}},
      [PROJECT_QKV]      = {"std.gemm", "gemm", matrix, {dtype, integer("N", qkv), integer("K", hidden)}},
      [ROTATE_AND_CACHE] = {"std.rope", "append", untuned, {dtype, heads, kv_heads, dim}},
      [ATTEND_TO_PROMPT] = {"std.attention", "varlen", untuned, {dtype, heads, kv_heads, dim, word("causal", "True")}},
      [ATTEND_TO_CACHE]  = {"std.attention_decode", "paged", cache,
                            {dtype, heads, kv_heads, dim, integer("page_size", PAGE_TOKENS)}},
      [PROJECT_OUT]      = {"std.gemm", "gemm", matrix, {dtype, integer("N", hidden), integer("K", attended)}},
      [GATE_AND_UP]      = {"std.gemm_swiglu", "gemm_swiglu", matrix,
                            {dtype, integer("N", inner), integer("K", hidden)}},
      [PROJECT_DOWN]     = {"std.gemm", "gemm", matrix, {dtype, integer("N", hidden), integer("K", inner)}},
      [PROJECT_LOGITS]   = {"std.gemm", "gemm", "sizes = { M = 1 }\ncheck_other_sizes = false",
                            {dtype, integer("N", config->vocabulary), integer("K", hidden),
                             word("out_dtype", "float32")}},
      [PICK_TOKEN]       = {"std.argmax", "argmax", row,
                            {word("dtype", "float32"), integer("cols", config->vocabulary)}}};
  /* clang-format on */
  return table[role];
}

static tilert_job* start_loading(const Wanted* wanted, tilert_context* context, tilert_device* device) {
  tilert_define defines[MAX_DEFINES];
  size_t count = 0;
  for (; count < MAX_DEFINES && wanted->defines[count].name != NULL; ++count)
    defines[count] = (tilert_define){wanted->defines[count].name, wanted->defines[count].value};
  tilert_source* source;
  require(tilert_source_from_file(wanted->source, NULL, &source));
  const tilert_request request = {sizeof request, source, wanted->entry, defines, count};
  tilert_job* job;
  require(tilert_job_create_kernel(context, device, &request, &job));
  tilert_source_release(source);
  return job;
}

void kernels_load(const Config* config, tilert_context* context, tilert_device* device,
                  tilert_kernel* out_kernels[KERNEL_COUNT]) {
  tilert_job* jobs[KERNEL_COUNT];
  for (Role role = 0; role < KERNEL_COUNT; ++role) {
    const Wanted wanted = wanted_for(role, config);
    jobs[role] = start_loading(&wanted, context, device);
  }
  for (Role role = 0; role < KERNEL_COUNT; ++role) {
    require(tilert_job_finish(jobs[role], &out_kernels[role]));
    tilert_job_release(jobs[role]);
  }
}

void kernels_print_tuning_file(const Config* config) {
  printf("database = \"tuned.db\"\nbudget = \"10s\"\n");
  for (Role role = 0; role < KERNEL_COUNT; ++role) {
    const Wanted wanted = wanted_for(role, config);
    printf("\n[[kernel]]\nsource = \"%s:%s\"\nparams = {", wanted.source, wanted.entry);
    for (int index = 0; index < MAX_DEFINES && wanted.defines[index].name != NULL; ++index)
      printf("%s %s = \"%s\"", index > 0 ? "," : "", wanted.defines[index].name, wanted.defines[index].value);
    printf(" }\n%s\n", wanted.tuning);
  }
}
