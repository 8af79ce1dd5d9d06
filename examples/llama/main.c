/* Continues a prompt with a Llama, always by the likeliest token. docs/llama.md has the manual. */

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "fail.h"
#include "model.h"

static const char USAGE[] =
    "usage: llama FOLDER [OPTION...] TOKEN...\n"
    "       llama FOLDER --tuning-file\n"
    "FOLDER has config.json and .safetensors files. Tokens are given and printed as ids.\n"
    "  --tokens N      How many to add at most; 32 by default\n"
    "  --device D      auto (the default), cpu, cuda:N or sim:TARGET\n"
    "  --store FILE    Where to keep compiled kernels, and find tuned ones\n"
    "  --shipped FILE  A store from `tilert pack`; nothing is then compiled\n"
    "  --logits FILE   Write each step's logits there, as raw float32\n"
    "  --tuning-file   Print the model's kernels, for `tilert tune` and `tilert pack`\n";

typedef struct {
  const char *folder, *device, *store, *shipped, *logits;
  int64_t new_tokens;
  bool wants_tuning_file;
  char** prompt;
  int prompt_tokens;
} Options;

static int64_t number_in(const char* text, int64_t least, int64_t most, const char* what) {
  char* end;
  const int64_t number = strtoll(text, &end, 10);
  if (end == text || *end != '\0' || number < least || number > most)
    FAIL("%s must be a whole number from %" PRId64 " to %" PRId64 ", not '%s'", what, least, most, text);
  return number;
}

static Options read_options(int count, char** arguments) {
  const struct option known[] = {{"tokens", required_argument, NULL, 'n'}, {"device", required_argument, NULL, 'd'},
                                 {"store", required_argument, NULL, 's'},  {"shipped", required_argument, NULL, 'p'},
                                 {"logits", required_argument, NULL, 'l'}, {"tuning-file", no_argument, NULL, 't'},
                                 {"help", no_argument, NULL, 'h'},         {0}};
  Options options = {.new_tokens = 32};
  for (int letter; (letter = getopt_long(count, arguments, "", known, NULL)) != -1;) {
    switch (letter) {
      case 'n': options.new_tokens = number_in(optarg, 1, 1 << 24, "--tokens"); break;
      case 'd': options.device = optarg; break;
      case 's': options.store = optarg; break;
      case 'p': options.shipped = optarg; break;
      case 'l': options.logits = optarg; break;
      case 't': options.wants_tuning_file = true; break;
      case 'h': fputs(USAGE, stdout); exit(EXIT_SUCCESS);
      default: fputs(USAGE, stderr); exit(2);
    }
  }
  if (count - optind < (options.wants_tuning_file ? 1 : 2)) {
    fputs(USAGE, stderr);
    exit(2);
  }
  options.folder = arguments[optind];
  options.prompt = arguments + optind + 1;
  options.prompt_tokens = count - optind - 1;
  return options;
}

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void log_warnings(void* user_data, int32_t level, const char* message) {
  (void)user_data;
  if (level == TILERT_LOG_WARNING) fprintf(stderr, "warning: %s\n", message);
}

static void get_kernels(const Options* options, const Config* config, tilert_device* device, tilert_kernel** kernels) {
  const double start = milliseconds();
  const tilert_context_options stores = {.struct_size = sizeof stores,
                                         .store_path = options->store,
                                         .log = log_warnings,
                                         .flags = options->shipped != NULL ? TILERT_CONTEXT_FROZEN : 0,
                                         .shipped_store_path = options->shipped};
  tilert_context* context;
  require(tilert_context_create(&stores, &context));
  kernels_load(config, context, device, kernels);
  tilert_context_release(context);
  fprintf(stderr, "kernels: ready in %.1f ms\n", milliseconds() - start);
}

static bool is_stop_token(const Config* config, int32_t token) {
  for (int index = 0; index < config->stop_token_count; ++index) {
    if (config->stop_tokens[index] == token) return true;
  }
  return false;
}

static void append_logits(const Model* model, const Config* config, FILE* file) {
  float* logits = zeroed(config->vocabulary, sizeof(float));
  model_read_logits(model, logits);
  if (fwrite(logits, config->vocabulary * sizeof(float), 1, file) != 1 || fflush(file) != 0)
    FAIL("cannot write the logits: %s", strerror(errno));
  free(logits);
}

static void generate(Model* model, const Config* config, const Options* options, const int32_t* prompt) {
  FILE* logits = options->logits != NULL ? fopen(options->logits, "wb") : NULL;
  if (options->logits != NULL && logits == NULL) FAIL("cannot write %s: %s", options->logits, strerror(errno));
  const double start = milliseconds();
  int32_t token = model_prefill(model, prompt);
  const double prefilled = milliseconds();
  int64_t decoded = 0;
  for (;; ++decoded) {
    const bool is_last = decoded + 1 == options->new_tokens || is_stop_token(config, token);
    printf("%" PRId32 "%c", token, is_last ? '\n' : ' ');
    fflush(stdout);
    if (logits != NULL) append_logits(model, config, logits);
    if (is_last) break;
    token = model_decode(model, token);
  }
  const double decoding = milliseconds() - prefilled;
  fprintf(stderr, "prefill: %d tokens in %.1f ms\n", options->prompt_tokens, prefilled - start);
  if (decoded > 0)
    fprintf(stderr, "decode: %" PRId64 " tokens at %.1f a second\n", decoded, 1e3 * (double)decoded / decoding);
  if (logits != NULL) fclose(logits);
}

static void run(const Options* options, const Config* config, const Checkpoint* checkpoint) {
  int32_t* prompt = zeroed(options->prompt_tokens, sizeof *prompt);
  for (int index = 0; index < options->prompt_tokens; ++index)
    prompt[index] = (int32_t)number_in(options->prompt[index], 0, config->vocabulary - 1, "a token");

  tilert_device* device;
  tilert_kernel* kernels[KERNEL_COUNT];
  require(tilert_device_open(options->device, NULL, &device));
  get_kernels(options, config, device, kernels);
  Model* model = model_create(config, checkpoint, device, kernels, options->prompt_tokens,
                              options->prompt_tokens + options->new_tokens);
  generate(model, config, options, prompt);

  model_destroy(model);
  for (Role role = 0; role < KERNEL_COUNT; ++role) tilert_kernel_release(kernels[role]);
  tilert_device_release(device);
  free(prompt);
}

int main(int count, char** arguments) {
  const Options options = read_options(count, arguments);
  Config config;
  Checkpoint* checkpoint = checkpoint_open(options.folder, &config);
  if (options.wants_tuning_file) {
    kernels_print_tuning_file(&config);
  } else {
    run(&options, &config, checkpoint);
  }
  checkpoint_close(checkpoint);
}
