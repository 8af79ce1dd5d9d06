/* tilert: compiles, tunes and launches TileLang kernels. This header is the whole interface; it is C99.
 *
 * These rules hold for every function, unless its comment says otherwise.
 *
 * Errors     A function that can fail returns NULL on success, and otherwise an error that you free with
 *            tilert_error_free. On failure it sets the handle that it would have made to NULL. The library never
 *            exits, prints or installs a signal handler.
 * Handles    Release each one once, in any order: a handle keeps alive whatever it needs. Releasing NULL is harmless.
 * Memory     Nothing that you pass is kept after the call, but for the callbacks of a context or a job, and their data.
 *            Strings and arrays that a handle gives you last until it is released. Text is UTF-8, ended by a NUL.
 * Threads    Any function may be called from any thread, at the same time as any other but the release of a handle
 *            that it uses. There is no thread-local state, and the thread's current CUDA context is left as it was.
 * Fork       The child may always launch on the CPU, and release handles. It may make every other call too if no call
 *            or job was under way at the fork, though a GPU's driver will refuse it.
 * Structs    Set `struct_size` to the struct's sizeof and the fields that you do not use to zero, which is always the
 *            default. Such structs only grow at the end, so programs built with an older or newer header keep working;
 *            setting a field that the library does not know is an error. Structs without `struct_size` never change.
 *            A pointer called `options` may be NULL.
 */
#ifndef TILERT_H
#define TILERT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define TILERT_API __attribute__((visibility("default")))
#else
#define TILERT_API
#endif

/* ---- Version ---------------------------------------------------------------------------------------------------- */

#define TILERT_VERSION_MAJOR 0
#define TILERT_VERSION_MINOR 1
#define TILERT_VERSION_PATCH 0
#define TILERT_VERSION (TILERT_VERSION_MAJOR * 1000000 + TILERT_VERSION_MINOR * 1000 + TILERT_VERSION_PATCH)

enum { TILERT_CAN_COMPILE = 1, TILERT_CAN_TUNE = 2 };

/* The TILERT_VERSION that the library was built with, and the same as text: "0.1.0". */
TILERT_API uint32_t tilert_version(void);
TILERT_API const char* tilert_version_string(void);
/* The TILERT_CAN_* bits of this library. libtilert has both, and libtilert-runtime neither. */
TILERT_API uint64_t tilert_capabilities(void);

/* ---- Errors ----------------------------------------------------------------------------------------------------- */

typedef struct tilert_error tilert_error;

enum {
  TILERT_OK = 0,
  TILERT_ERROR_INVALID_ARGUMENT = 1,
  TILERT_ERROR_COMPILE = 2,      /* A mistake in the kernel's source. */
  TILERT_ERROR_DOES_NOT_FIT = 3, /* The kernel needs more shared memory or threads than there are. */
  TILERT_ERROR_UNSUPPORTED = 4,
  TILERT_ERROR_NOT_FOUND = 5,
  TILERT_ERROR_IO = 6,
  TILERT_ERROR_OUT_OF_MEMORY = 7,
  TILERT_ERROR_DEVICE = 8, /* A driver call failed. */
  TILERT_ERROR_DRIVER_TOO_OLD = 9,
  TILERT_ERROR_DEVICE_LOST = 10,  /* After a fault on a GPU, the process cannot use it again. */
  TILERT_ERROR_KERNEL_FAULT = 11, /* The CPU or the simulator caught a fault; the device still works. */
  TILERT_ERROR_NOT_BUILT = 12,    /* The kernel would have to be compiled, and may not be. */
  TILERT_ERROR_CANCELLED = 13,
  TILERT_ERROR_INTERNAL = 14 /* A bug in tilert. */
};

/* Each of these accepts NULL, and then gives TILERT_OK, "" or 0. */
TILERT_API int32_t tilert_error_code(const tilert_error* error);
/* Ready to print: "file:line:column: error: ...", the source line, and notes. It has no final newline. */
TILERT_API const char* tilert_error_message(const tilert_error* error);
/* The place in a kernel's source, counted from 1; "" and 0 if the error has none. */
TILERT_API const char* tilert_error_file(const tilert_error* error);
TILERT_API int32_t tilert_error_line(const tilert_error* error);
TILERT_API int32_t tilert_error_column(const tilert_error* error);
TILERT_API void tilert_error_free(tilert_error* error);

/* ---- Contexts: the store and the log ---------------------------------------------------------------------------- */

typedef struct tilert_context tilert_context;
typedef struct tilert_artifact tilert_artifact;

/* A compile-time parameter. The value is a Python expression in the scope of the kernel's module, such as "128" or
 * "True"; a bare word that names nothing there, such as "bfloat16", is a string. */
typedef struct tilert_define {
  const char* name;
  const char* value;
} tilert_define;

enum {
  TILERT_LOG_WARNING = 1, /* Work goes on, but not as asked: the store is locked, say. */
  TILERT_LOG_INFO = 2,    /* A kernel was compiled, or found in the store. */
  TILERT_LOG_REMARK = 3   /* Which path the compiler took for a line of the kernel, and why. */
};

/* May be called from any thread, though from one at a time. It must not call tilert with the same context. */
typedef void (*tilert_log_callback)(void* user_data, int32_t level, const char* message);

/* A kernel that is in no store and may not be compiled. It and all that it points to last only for the callback. */
typedef struct tilert_miss {
  size_t struct_size;
  const char* entry;
  const char* target;
  const tilert_define* defines;
  size_t define_count;
} tilert_miss;

/* Returns the artifact to use, which stays yours and must last until the call that missed has returned, or NULL for
 * TILERT_ERROR_NOT_BUILT. May be called from several threads at once. It must not call tilert with the same context. */
typedef const tilert_artifact* (*tilert_miss_callback)(void* user_data, const tilert_miss* miss);

enum {
  /* Never compiles or tunes. A kernel that the stores lack is a miss. */
  TILERT_CONTEXT_FROZEN = 1,
  /* Compiles in a worker process, so that this one survives even the compiler's running out of memory. */
  TILERT_CONTEXT_COMPILE_IN_WORKER = 2
};

typedef struct tilert_context_options {
  size_t struct_size;
  /* The SQLite file that keeps compiled kernels and tuning results, made when there is first something to save.
   * NULL keeps nothing. A store that cannot be read or written costs a warning, never a failure. */
  const char* store_path;
  tilert_log_callback log;
  void* log_user_data;
  uint64_t flags; /* TILERT_CONTEXT_* */
  /* A store from `tilert pack`, searched after the other. It is never written or locked, so it may be on a read-only
   * file system, but it must not change while it is in use. */
  const char* shipped_store_path;
  /* Past this much code the oldest is evicted; tuning results never are. By default 1 GiB. */
  int64_t store_max_bytes;
  tilert_miss_callback on_miss;
  void* miss_user_data;
  /* The `tilert` program of the same build, which is run as the worker. By default ../bin/tilert from the library. */
  const char* worker_path;
  /* The most host memory that a worker may take. By default as much as the machine has. */
  int64_t worker_memory_bytes;
} tilert_context_options;

TILERT_API tilert_error* tilert_context_create(const tilert_context_options* options, tilert_context** out_context);
TILERT_API void tilert_context_release(tilert_context* context);

/* ---- Tensors ---------------------------------------------------------------------------------------------------- */

/* DLPack's type codes and device types. */
enum {
  TILERT_DTYPE_INT = 0,
  TILERT_DTYPE_UINT = 1,
  TILERT_DTYPE_FLOAT = 2,
  TILERT_DTYPE_BFLOAT = 4,
  TILERT_DTYPE_BOOL = 6,
  TILERT_DTYPE_FLOAT8_E3M4 = 7,
  TILERT_DTYPE_FLOAT8_E4M3B11FNUZ = 9,
  TILERT_DTYPE_FLOAT8_E4M3FN = 10,
  TILERT_DTYPE_FLOAT8_E4M3FNUZ = 11,
  TILERT_DTYPE_FLOAT8_E5M2 = 12,
  TILERT_DTYPE_FLOAT8_E5M2FNUZ = 13,
  TILERT_DTYPE_FLOAT8_E8M0FNU = 14,
  TILERT_DTYPE_FLOAT6_E2M3FN = 15,
  TILERT_DTYPE_FLOAT6_E3M2FN = 16,
  TILERT_DTYPE_FLOAT4_E2M1FN = 17
};
enum {
  TILERT_MEMORY_HOST = 1,
  TILERT_MEMORY_CUDA = 2,
  TILERT_MEMORY_CUDA_PINNED = 3,
  TILERT_MEMORY_ROCM = 10,
  TILERT_MEMORY_ROCM_PINNED = 11,
  TILERT_MEMORY_CUDA_MANAGED = 13
};

/* bfloat16 is {TILERT_DTYPE_BFLOAT, 16, 1}. Elements of 4 bits lie two to a byte, the even one in its low half; such a
 * tensor may also be passed as one of 8-bit integers, half as long in its last dimension. A float6 lies in the low
 * bits of a byte, so its `bits` is 8. */
typedef struct tilert_dtype {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} tilert_dtype;

typedef struct tilert_memory {
  int32_t kind;    /* TILERT_MEMORY_* */
  int32_t ordinal; /* Which GPU. */
} tilert_memory;

/* Laid out as DLPack's DLTensor, so a pointer to one of those may be cast to this. */
typedef struct tilert_tensor {
  void* data; /* May be NULL if the tensor is empty. */
  tilert_memory memory;
  int32_t rank;
  tilert_dtype dtype;
  const int64_t* shape;
  const int64_t* strides; /* In elements; NULL means row-major with no gaps. That of an extent of 1 is ignored. */
  uint64_t byte_offset;   /* Added to `data`, so it can also carry a whole address as an integer. */
} tilert_tensor;

/* ---- Devices ---------------------------------------------------------------------------------------------------- */

typedef struct tilert_device tilert_device;

/* A CUstream, cudaStream_t or hipStream_t as an integer; 0 is the default stream. The CPU and simulator ignore it. */
typedef uint64_t tilert_stream;

typedef struct tilert_device_options {
  size_t struct_size;
  /* Your CUcontext, to be used in place of the GPU's primary context. It decides which GPU is opened, and must outlive
   * the device and its kernels. */
  void* cuda_context;
  /* The most multiprocessors that kernels are told the device has. */
  int64_t max_multiprocessors;
} tilert_device_options;

typedef struct tilert_device_info {
  size_t struct_size;
  char name[32];        /* "cuda:0" */
  char model[128];      /* "NVIDIA H100 80GB HBM3" */
  char target[32];      /* "sm_90a" */
  tilert_memory memory; /* What to put in a tensor that it allocated. */
  int64_t multiprocessors;
  int64_t memory_bytes;
} tilert_device_info;

/* The devices of this machine: GPUs, then the CPU, then the simulated ones. These start the GPU driver if there is
 * one, but make no CUDA context. */
TILERT_API tilert_error* tilert_device_count(size_t* out_count);
TILERT_API tilert_error* tilert_device_describe(size_t index, tilert_device_info* out_info);

/* `name` is "cpu", "cuda" (the first GPU), "cuda:1", "cuda:GPU-<uuid>", "hip", "hip:1", "sim:sm_90a", or "auto" or NULL
 * for the first usable GPU, else the CPU. No driver is touched unless a GPU may be meant. */
TILERT_API tilert_error* tilert_device_open(const char* name, const tilert_device_options* options,
                                            tilert_device** out_device);
TILERT_API void tilert_device_release(tilert_device* device);
TILERT_API tilert_error* tilert_device_get_info(const tilert_device* device, tilert_device_info* out_info);

/* Memory for callers with no GPU code of their own, aligned to 256 bytes. Unless deallocated, it lasts until the device
 * and its kernels are released. Deallocating NULL is harmless. */
TILERT_API tilert_error* tilert_device_allocate(tilert_device* device, size_t bytes, void** out_address);
TILERT_API tilert_error* tilert_device_deallocate(tilert_device* device, void* address);
/* Either side may be host or device memory. Follows the work already on `stream`, and returns when done. */
TILERT_API tilert_error* tilert_device_copy(tilert_device* device, void* to, const void* from, size_t bytes,
                                            tilert_stream stream);
/* Waits for the work on `stream`. A fault in a GPU kernel shows here, as TILERT_ERROR_DEVICE_LOST. */
TILERT_API tilert_error* tilert_device_synchronize(tilert_device* device, tilert_stream stream);
/* A released kernel's code stays on the GPU, since a CUDA graph may still hold it. This unloads such code. */
TILERT_API tilert_error* tilert_device_trim(tilert_device* device);

/* ---- Host functions, for kernels on the CPU and the simulator --------------------------------------------------- */

/* Any C function, cast to this type. */
typedef void (*tilert_extern_function)(void);

enum { TILERT_PACKED_INTEGER = 0, TILERT_PACKED_REAL = 1, TILERT_PACKED_ADDRESS = 2 };

/* Only the field that `kind` names has a value. */
typedef struct tilert_packed_value {
  int64_t kind;
  int64_t integer;
  double real;
  void* address;
} tilert_packed_value;

/* Sets the field of `result` that its `kind` names, and returns 0. Anything else ends the launch with
 * TILERT_ERROR_KERNEL_FAULT. */
typedef int32_t (*tilert_packed_callback)(void* user_data, const tilert_packed_value* arguments, size_t count,
                                          tilert_packed_value* result);

/* Give the device a `function` for T.call_extern, which must have exactly the types that the kernel calls it with, or
 * a `callback` for T.call_packed. A name can be given once, and lasts as long as the device and its kernels. A launch
 * that comes to a name which the device lacks ends with TILERT_ERROR_NOT_FOUND.
 * Both are called from several threads at once, on stacks of tilert's with 128 KiB to spare. So they must be C, or as
 * plain: they may not throw, call tilert, or enter a runtime such as Go's or Python's. */
TILERT_API tilert_error* tilert_device_register_extern(tilert_device* device, const char* name,
                                                       tilert_extern_function function);
TILERT_API tilert_error* tilert_device_register_packed(tilert_device* device, const char* name,
                                                       tilert_packed_callback callback, void* user_data);

/* ---- Sources ---------------------------------------------------------------------------------------------------- */

typedef struct tilert_source tilert_source;

typedef struct tilert_module {
  const char* name; /* Dotted: "layers.norm". */
  const char* text;
} tilert_module;

/* Where imports are found: among `modules` first, then in the directories. */
typedef struct tilert_source_options {
  size_t struct_size;
  const char* const* include_directories;
  size_t include_directory_count;
  const tilert_module* modules;
  size_t module_count;
} tilert_source_options;

/* A function of the source that gives a kernel. */
typedef struct tilert_entry_info {
  size_t struct_size;
  const char* name;
  int64_t line;
  const tilert_define* defines; /* Its compile-time parameters with their defaults; a value of NULL is none. */
  size_t define_count;
} tilert_entry_info;

/* Both parse the text, so syntax errors show here. `name` stands for the path in messages. A `path` such as "std.gemm"
 * is no file, but one of the standard kernels that are built into the library.
 * libtilert-runtime reads nothing: it takes a source to have one entry, named as the file is. */
TILERT_API tilert_error* tilert_source_from_file(const char* path, const tilert_source_options* options,
                                                 tilert_source** out_source);
TILERT_API tilert_error* tilert_source_from_text(const char* name, const char* text,
                                                 const tilert_source_options* options, tilert_source** out_source);
TILERT_API void tilert_source_release(tilert_source* source);
/* The names of the standard kernels, in alphabetical order; NULL past the last. */
TILERT_API const char* tilert_standard_kernel_name(size_t index);
/* 0 for NULL. */
TILERT_API size_t tilert_source_entry_count(const tilert_source* source);
TILERT_API tilert_error* tilert_source_get_entry(const tilert_source* source, size_t index,
                                                 tilert_entry_info* out_info);

/* ---- Requests: which kernel is meant ---------------------------------------------------------------------------- */

enum {
  /* Ignores tuning results: the parameters and the kernel's defaults are the whole configuration. */
  TILERT_REQUEST_UNTUNED = 1,
  /* Compiles no variant for misaligned or oddly sized arguments; a launch that would need it is an error. */
  TILERT_REQUEST_NO_GENERAL_VARIANT = 2,
  /* Takes no fast path, and ignores tuning results: a slow reference to check results against. */
  TILERT_REQUEST_PLAIN = 4
};

/* The value of a dynamic size or of an integer parameter. */
typedef struct tilert_size {
  const char* name;
  int64_t value;
} tilert_size;

/* Compile-time parameters, for the launches whose sizes are nearer to these than to another configuration's. */
typedef struct tilert_configuration {
  const tilert_define* defines;
  size_t define_count;
  const tilert_size* sizes;
  size_t size_count;
} tilert_configuration;

typedef struct tilert_request {
  size_t struct_size;
  const tilert_source* source; /* NULL finds the entry by its name alone, in the stores. */
  const char* entry;           /* May be NULL if the source has only one. */
  const tilert_define* defines;
  size_t define_count;
  uint64_t flags; /* TILERT_REQUEST_* */
  /* In place of any tuning results, so that processes with different stores run the same code. */
  const tilert_configuration* pinned;
  size_t pinned_count;
} tilert_request;

/* ---- Artifacts: compiled kernels as data ------------------------------------------------------------------------ */

/* Compiles for `target` ("cpu", "sm_80", "sm_90a", "sim:sm_90a"), or finds the result in the store. It needs no GPU and
 * uses no tuning result. A GPU artifact holds PTX, and also a cubin if a driver or a `ptxas` on the PATH can make it.
 */
TILERT_API tilert_error* tilert_artifact_compile(tilert_context* context, const tilert_request* request,
                                                 const char* target, tilert_artifact** out_artifact);
/* What to keep or ship. The bytes belong to the artifact. */
TILERT_API tilert_error* tilert_artifact_get_bytes(const tilert_artifact* artifact, const void** out_bytes,
                                                   size_t* out_size);
/* Damaged bytes are an error. An artifact holds machine code, so load only what you would trust as a library. */
TILERT_API tilert_error* tilert_artifact_from_bytes(const void* bytes, size_t size, tilert_artifact** out_artifact);
TILERT_API void tilert_artifact_release(tilert_artifact* artifact);

/* ---- Kernels: loaded on a device, and immutable ----------------------------------------------------------------- */

typedef struct tilert_kernel tilert_kernel;

/* Looks in the store for the configurations tuned for this request on this model of device, or else on its
 * architecture, or else takes the kernel's defaults. Each is loaded from the store if it is there, and compiled and
 * saved if not. Identical compiles that overlap in one context run once. */
TILERT_API tilert_error* tilert_kernel_create(tilert_context* context, tilert_device* device,
                                              const tilert_request* request, tilert_kernel** out_kernel);
TILERT_API tilert_error* tilert_kernel_from_artifact(tilert_device* device, const tilert_artifact* artifact,
                                                     tilert_kernel** out_kernel);
/* Launches that are still running, or that a CUDA graph holds, stay valid while the device is open. */
TILERT_API void tilert_kernel_release(tilert_kernel* kernel);

typedef struct tilert_kernel_info {
  size_t struct_size;
  const char* name;
  const char* target;
  size_t parameter_count;
  size_t configuration_count;    /* One for each size that it was tuned at; at least 1. */
  const char* const* size_names; /* Its dynamic sizes. */
  size_t size_count;
} tilert_kernel_info;

enum {
  TILERT_PARAMETER_TENSOR = 1, /* Otherwise a scalar. */
  TILERT_PARAMETER_READ = 2,
  TILERT_PARAMETER_WRITTEN = 4,
  TILERT_PARAMETER_OUTPUT = 8 /* TileLang would allocate and return it. Here you pass it, like any other. */
};

/* What a launch takes. */
typedef struct tilert_parameter_info {
  size_t struct_size;
  const char* name;
  uint64_t flags; /* TILERT_PARAMETER_* */
  tilert_dtype dtype;
  int32_t rank;
  const int64_t* shape;          /* -1 for a dynamic extent. */
  const char* const* shape_text; /* Each extent spelt out: "1024", "M", "batch + 1". */
} tilert_parameter_info;

enum {
  TILERT_ORIGIN_DEFAULT = 0,            /* The request's parameters and the kernel's defaults. */
  TILERT_ORIGIN_TUNED = 1,              /* Tuned on this model of device. */
  TILERT_ORIGIN_TUNED_ARCHITECTURE = 2, /* Tuned on another model of the same architecture. */
  TILERT_ORIGIN_PINNED = 3
};

typedef struct tilert_configuration_info {
  size_t struct_size;
  /* What tuning chose. With the sizes, they make a tilert_configuration to pin. */
  const tilert_define* defines;
  size_t define_count;
  const tilert_size* sizes; /* Where it was tuned, */
  size_t size_count;
  const char* device_model; /* on what ("" if it was not), */
  double microseconds;      /* and the time that it took there. */
  int32_t origin;           /* TILERT_ORIGIN_* */
  int32_t compiled; /* 1 if its code was compiled for this handle; 0 if it came from the store or an artifact. */
} tilert_configuration_info;

TILERT_API tilert_error* tilert_kernel_get_info(const tilert_kernel* kernel, tilert_kernel_info* out_info);
TILERT_API tilert_error* tilert_kernel_get_parameter(const tilert_kernel* kernel, size_t index,
                                                     tilert_parameter_info* out_info);
TILERT_API tilert_error* tilert_kernel_get_configuration(const tilert_kernel* kernel, size_t index,
                                                         tilert_configuration_info* out_info);

/* What a launch at the given sizes means. Sizes that the answer does not depend on may be left out. */
/* The index of the configuration that it runs: the one tuned at the nearest sizes, by ratio. */
TILERT_API tilert_error* tilert_kernel_configuration_at(const tilert_kernel* kernel, const tilert_size* sizes,
                                                        size_t size_count, size_t* out_index);
/* The shape of a tensor parameter, such as an output. `out_shape` has room for `capacity` extents; fewer than the
 * parameter's rank is an error. */
TILERT_API tilert_error* tilert_kernel_shape_at(const tilert_kernel* kernel, const tilert_size* sizes,
                                                size_t size_count, size_t parameter, size_t capacity,
                                                int64_t* out_shape);
/* The workspace that it needs, whichever configuration and variant runs. Most kernels need none. */
TILERT_API tilert_error* tilert_kernel_workspace_at(const tilert_kernel* kernel, const tilert_size* sizes,
                                                    size_t size_count, size_t* out_bytes);

/* ---- Launching -------------------------------------------------------------------------------------------------- */

enum { TILERT_ARGUMENT_TENSOR = 0, TILERT_ARGUMENT_INTEGER = 1, TILERT_ARGUMENT_REAL = 2 };

/* Only the field that `kind` names is read: {.tensor = &a}, or {.kind = TILERT_ARGUMENT_REAL, .real = 0.5}. */
typedef struct tilert_argument {
  int64_t kind;
  const tilert_tensor* tensor; /* May be NULL if the kernel never touches it. */
  int64_t integer;             /* For a bool, integer or float parameter; a uint64 is passed as its bits. */
  double real;                 /* For a float parameter. */
} tilert_argument;

/* Lets a kernel that calls T.pdl_sync start before the previous one on the stream has finished. */
enum { TILERT_LAUNCH_DEPENDENT = 1 };

typedef struct tilert_launch_options {
  size_t struct_size;
  tilert_stream stream;
  void* workspace; /* Device memory aligned to 256 bytes, which no other launch uses at the same time. */
  size_t workspace_bytes;
  uint64_t flags; /* TILERT_LAUNCH_* */
} tilert_launch_options;

/* Takes one argument for each parameter, outputs included, reads the dynamic sizes from the tensors, and checks
 * everything before anything runs. On a GPU it returns once the work is queued; it never compiles, loads, allocates,
 * waits or touches the store, so a CUDA graph can capture it. On the CPU and the simulator it returns when done. */
TILERT_API tilert_error* tilert_kernel_launch(const tilert_kernel* kernel, const tilert_argument* arguments,
                                              size_t argument_count, const tilert_launch_options* options);

/* ---- Tuning ----------------------------------------------------------------------------------------------------- */

/* The values to try for one compile-time parameter. */
typedef struct tilert_define_axis {
  const char* name;
  const char* const* values;
  size_t value_count;
} tilert_define_axis;

/* The values of one dynamic size to tune at. */
typedef struct tilert_size_axis {
  const char* name;
  const int64_t* values;
  size_t value_count;
} tilert_size_axis;

enum {
  TILERT_TRIAL_TIMED = 0,
  TILERT_TRIAL_DOES_NOT_FIT = 1,
  TILERT_TRIAL_COMPILE_FAILED = 2,
  TILERT_TRIAL_WRONG_RESULT = 3,
  TILERT_TRIAL_FAULTED = 4,
  TILERT_TRIAL_SKIPPED = 5,
  TILERT_TRIAL_TIMED_OUT = 6
};

/* One candidate's outcome. It and all that it points to last only for the callback. */
typedef struct tilert_tune_progress {
  size_t struct_size;
  const tilert_size* sizes;
  size_t size_count;
  const tilert_define* defines;
  size_t define_count; /* 0 for the kernel's defaults, which are tried even if the space lacks them. */
  int64_t status;      /* TILERT_TRIAL_* */
  double microseconds; /* If it was timed. */
  const char* reason;  /* "" if it was. */
  size_t done;         /* Candidates so far at these sizes, */
  size_t total;        /* out of how many. */
} tilert_tune_progress;

/* Called on the thread that is tuning. Return 0 to go on, or anything else to stop with TILERT_ERROR_CANCELLED. */
typedef int32_t (*tilert_tune_callback)(void* user_data, const tilert_tune_progress* progress);

enum {
  TILERT_INPUT_TENSOR = 0,   /* `tensor` has the values of a tensor that the kernel reads. */
  TILERT_INPUT_EXPECTED = 1, /* `tensor` has what the kernel should write. Then give every tensor, in or out. */
  TILERT_INPUT_RANGE = 2,    /* A tensor's random values run from `low` to `high`, both included. */
  TILERT_INPUT_INTEGER = 3,  /* A scalar parameter is `integer`, */
  TILERT_INPUT_REAL = 4      /* or `real`. */
};

/* What a parameter holds in the trials. Only the fields that `kind` names are read. */
typedef struct tilert_tune_input {
  const char* name;
  int64_t kind;
  const tilert_tensor* tensor; /* Row-major with no gaps, on the host or the device. It is copied, and never written. */
  double low;
  double high;
  int64_t integer;
  double real;
} tilert_tune_input;

enum {
  /* Runs trials with no worker. A candidate that faults or never ends can then take this process with it. */
  TILERT_TUNE_IN_PROCESS = 1,
  /* Searches even if the store has the result of the very same search. */
  TILERT_TUNE_AGAIN = 2,
  /* Goes on even if the reference result is all zeros, or not finite. */
  TILERT_TUNE_ALLOW_WEAK_REFERENCE = 4,
  /* Does not check that a winner is right at other sizes too. */
  TILERT_TUNE_ONLY_THESE_SIZES = 8
};

typedef struct tilert_tune_options {
  size_t struct_size;
  /* Every combination is a candidate. None means the kernel's @tilelang.autotune, or values around its defaults. */
  const tilert_define_axis* space;
  size_t space_count;
  const tilert_size_axis* sizes; /* Each combination is tuned apart. Every dynamic size needs an axis. */
  size_t size_count;
  double budget_seconds; /* For each combination of sizes; 0 is no limit. One that is far too short is an error. */
  tilert_tune_callback progress;
  void* progress_user_data;
  uint64_t flags; /* TILERT_TUNE_* */
  /* Python expressions of the parameters and the sizes. A candidate is tried only where all are true. */
  const char* const* constraints;
  size_t constraint_count;
  const tilert_tune_input* inputs; /* The other tensors get seeded random values, and the other scalars are 1. */
  size_t input_count;
  double timeout_seconds; /* For one trial; by default 30. */
  double tolerance;       /* By default it goes with the dtypes. */
} tilert_tune_options;

/* Compiles the candidates, checks their results, times them on the device, and returns a new kernel made of the
 * winners. Each winner is saved in the store as it is found, for tilert_kernel_create to find with the same request.
 * Existing kernels do not change. Trials run in a worker process; TILERT_ERROR_UNSUPPORTED says if none can be started.
 * A search that was interrupted takes up where it stopped, and one that the store has the result of is not repeated. */
TILERT_API tilert_error* tilert_kernel_tune(tilert_context* context, tilert_device* device,
                                            const tilert_request* request, const tilert_tune_options* options,
                                            tilert_kernel** out_kernel);

/* ---- Jobs: the same work, in the background --------------------------------------------------------------------- */

typedef struct tilert_job tilert_job;

typedef struct tilert_job_info {
  size_t struct_size;
  size_t done;  /* Trials so far, at all sizes, */
  size_t total; /* out of about how many. Both are 0 before the first, and for a job that does not tune. */
} tilert_job_info;

/* Start what tilert_kernel_create and tilert_kernel_tune do, on a thread of the library's. */
TILERT_API tilert_error* tilert_job_create_kernel(tilert_context* context, tilert_device* device,
                                                  const tilert_request* request, tilert_job** out_job);
TILERT_API tilert_error* tilert_job_tune_kernel(tilert_context* context, tilert_device* device,
                                                const tilert_request* request, const tilert_tune_options* options,
                                                tilert_job** out_job);
/* Returns 1 once the job has ended, or 0 if `seconds` pass first. So 0 polls, and a negative number is no limit.
 * NULL has ended. So has, in the child of a fork, every job of the parent's, as if cancelled. */
TILERT_API int32_t tilert_job_wait(const tilert_job* job, double seconds);
/* Returns at once. Tuning soon ends with TILERT_ERROR_CANCELLED; compiling the kernel that a job gives runs on. */
TILERT_API void tilert_job_cancel(tilert_job* job);
TILERT_API tilert_error* tilert_job_get_info(const tilert_job* job, tilert_job_info* out_info);
/* Waits, and gives the job's error or, once, its kernel. */
TILERT_API tilert_error* tilert_job_finish(tilert_job* job, tilert_kernel** out_kernel);
/* Cancels the job and waits for it. */
TILERT_API void tilert_job_release(tilert_job* job);

#ifdef __cplusplus
}
#endif

#endif /* TILERT_H */
