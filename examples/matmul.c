/* Runs matmul.py on the best device of this machine and checks the result.
 * After `tilert tune examples/matmul.toml` it gets the tuned kernel from tuned.db, and compiles nothing.
 *
 *   matmul [FOLDER]    FOLDER holds matmul.py and tuned.db; by default, examples/ beside the build folder. */

#include <libgen.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tilert.h>

enum { M = 200, N = 1024, K = 1024 };

static uint16_t a[M * K], b[N * K], c[M * N]; /* bfloat16, which is the upper half of a float. */

static void require(tilert_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", tilert_error_message(error));
  exit(EXIT_FAILURE);
}

static double widen(uint16_t half) {
  const uint32_t bits = (uint32_t)half << 16;
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* Values of either sign, from 1/2 to 2 in size. */
static void fill(uint16_t* values, size_t count, uint32_t seed) {
  for (size_t i = 0; i < count; ++i) {
    seed = seed * 1664525U + 1013904223U;
    values[i] = (uint16_t)(0x3F00 | ((seed >> 16) & 0x80FF));
  }
}

/* The distance of c from the exact product, relative to the product's own size. */
static double relative_error(void) {
  double difference = 0;
  double size = 0;
  for (int row = 0; row < M; ++row) {
    for (int column = 0; column < N; ++column) {
      double exact = 0;
      for (int k = 0; k < K; ++k) exact += widen(a[row * K + k]) * widen(b[column * K + k]);
      difference += pow(widen(c[row * N + column]) - exact, 2);
      size += pow(exact, 2);
    }
  }
  return sqrt(difference / size);
}

static tilert_kernel* load_kernel(tilert_device* device, const char* folder) {
  char source_path[4200];
  char store_path[4200];
  snprintf(source_path, sizeof source_path, "%s/matmul.py", folder);
  snprintf(store_path, sizeof store_path, "%s/tuned.db", folder);

  const tilert_context_options options = {.struct_size = sizeof options, .store_path = store_path};
  tilert_context* context;
  tilert_source* source;
  require(tilert_context_create(&options, &context));
  require(tilert_source_from_file(source_path, NULL, &source));

  /* These are the `params` of matmul.toml, by which its tuning results are found. */
  const tilert_define defines[] = {{"N", "1024"}, {"K", "1024"}, {"dtype", "bfloat16"}};
  const tilert_request request = {
      .struct_size = sizeof request, .source = source, .defines = defines, .define_count = 3};
  tilert_kernel* kernel;
  require(tilert_kernel_create(context, device, &request, &kernel));
  tilert_source_release(source);
  tilert_context_release(context);
  return kernel;
}

static void describe(const tilert_kernel* kernel) {
  const tilert_size size = {"M", M};
  size_t index;
  tilert_configuration_info chosen = {.struct_size = sizeof chosen};
  require(tilert_kernel_configuration_at(kernel, &size, 1, &index));
  require(tilert_kernel_get_configuration(kernel, index, &chosen));
  printf("kernel: %s, %s", chosen.compiled ? "compiled now" : "from the store",
         chosen.origin == TILERT_ORIGIN_DEFAULT ? "not tuned" : "tuned to");
  if (chosen.origin != TILERT_ORIGIN_DEFAULT && chosen.define_count == 0) printf(" its defaults");
  for (size_t i = 0; i < chosen.define_count; ++i) printf(" %s=%s", chosen.defines[i].name, chosen.defines[i].value);
  printf("\n");
}

/* A copy of a matrix in the device's memory, which lasts as long as the device. */
static tilert_tensor upload(tilert_device* device, tilert_memory memory, const uint16_t* values, const int64_t* shape) {
  const size_t bytes = (size_t)(shape[0] * shape[1]) * sizeof *values;
  tilert_tensor tensor = {.memory = memory, .rank = 2, .dtype = {TILERT_DTYPE_BFLOAT, 16, 1}, .shape = shape};
  require(tilert_device_allocate(device, bytes, &tensor.data));
  require(tilert_device_copy(device, tensor.data, values, bytes, 0));
  return tensor;
}

int main(int argc, char** argv) {
  char examples[4096];
  snprintf(examples, sizeof examples, "%s/../../examples", dirname(argv[0]));

  tilert_device* device;
  tilert_device_info info = {.struct_size = sizeof info};
  require(tilert_device_open("auto", NULL, &device));
  require(tilert_device_get_info(device, &info));
  printf("device: %s, %s\n", info.name, info.model);
  tilert_kernel* kernel = load_kernel(device, argc > 1 ? argv[1] : examples);
  describe(kernel);

  fill(a, sizeof a / sizeof *a, 1);
  fill(b, sizeof b / sizeof *b, 2);
  const int64_t shapes[3][2] = {{M, K}, {N, K}, {M, N}};
  const tilert_tensor tensors[] = {upload(device, info.memory, a, shapes[0]), upload(device, info.memory, b, shapes[1]),
                                   upload(device, info.memory, c, shapes[2])};
  const tilert_argument arguments[] = {{.tensor = &tensors[0]}, {.tensor = &tensors[1]}, {.tensor = &tensors[2]}};
  require(tilert_kernel_launch(kernel, arguments, 3, NULL));
  require(tilert_device_copy(device, c, tensors[2].data, sizeof c, 0));
  tilert_kernel_release(kernel);
  tilert_device_release(device);

  /* Rounding the exact product to bfloat16 gives 1.7e-3. */
  const double error = relative_error();
  const int is_right = error < 2.5e-3;
  printf("%s: %d x %d x %d, relative error %.1e\n", is_right ? "ok" : "WRONG", M, N, K, error);
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
