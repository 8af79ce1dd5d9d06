#include "graph.h"

#include <dlfcn.h>

#include "fail.h"

enum { NON_BLOCKING = 1, CAPTURE_MODE_GLOBAL = 0 };

static void* driver_function(const char* name) {
  static void* driver;
  if (driver == NULL) driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* function = driver != NULL ? dlsym(driver, name) : NULL;
  if (function == NULL) FAIL("%s", dlerror());
  return function;
}

static void check(const char* name, int result) {
  if (result != 0) FAIL("%s failed with CUDA error %d", name, result);
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `parameters` is a list of types. */
#define CUDA(name, parameters, ...) check(#name, ((int(*) parameters)driver_function(#name))(__VA_ARGS__))

tilert_stream stream_create(int ordinal) {
  void* context;
  tilert_stream stream;
  CUDA(cuDevicePrimaryCtxRetain, (void**, int), &context, ordinal);
  CUDA(cuCtxSetCurrent, (void*), context);
  CUDA(cuStreamCreate, (tilert_stream*, unsigned), &stream, NON_BLOCKING);
  return stream;
}

void stream_destroy(tilert_stream stream, int ordinal) {
  CUDA(cuStreamDestroy_v2, (tilert_stream), stream);
  CUDA(cuDevicePrimaryCtxRelease_v2, (int), ordinal);
}

void graph_begin(tilert_stream stream) {
  CUDA(cuStreamBeginCapture_v2, (tilert_stream, int), stream, CAPTURE_MODE_GLOBAL);
}

Graph* graph_end(tilert_stream stream) {
  void* captured;
  Graph* graph;
  CUDA(cuStreamEndCapture, (tilert_stream, void**), stream, &captured);
  CUDA(cuGraphInstantiateWithFlags, (Graph**, void*, unsigned long long), &graph, captured, 0);
  CUDA(cuGraphDestroy, (void*), captured);
  return graph;
}

void graph_launch(Graph* graph, tilert_stream stream) { CUDA(cuGraphLaunch, (Graph*, tilert_stream), graph, stream); }

void graph_destroy(Graph* graph) { CUDA(cuGraphExecDestroy, (Graph*), graph); }
