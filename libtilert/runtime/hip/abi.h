#pragma once

// The part of HIP that tilert calls, as of ROCm 6 and 7, declared here so that building needs no ROCm.
// tests/hip/abi_test.cpp checks each declaration against AMD's own.

#include <array>
#include <cstddef>
#include <cstdint>

namespace tilert::hip {

using StreamHandle = struct OpaqueHipStream*;
using EventHandle = struct OpaqueHipEvent*;
using ModuleHandle = struct OpaqueHipModule*;
using FunctionHandle = struct OpaqueHipFunction*;

enum class Result : uint32_t {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  InsufficientDriver = 35,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  NoBinaryForGpu = 209,
  EccUncorrectable = 214,
  NotFound = 500,
  IllegalAddress = 700,
  LaunchOutOfResources = 701,
  LaunchTimeout = 702,
  Assert = 710,
  LaunchFailed = 719,
};

enum class CopyKind : uint32_t { Inferred = 4 };

/// hipDeviceProp_tR0600, less the names of what tilert does not read.
struct Properties {
  std::array<char, 256> name;
  std::array<std::byte, 32> unread_1;
  size_t memory_bytes;
  std::array<std::byte, 40> unread_2;
  std::array<int, 3> max_grid;
  std::array<std::byte, 40> unread_3;
  int multiprocessors;
  std::array<std::byte, 224> unread_4;
  int l2_cache_bytes;
  std::array<std::byte, 540> unread_5;
  std::array<char, 256> architecture;  ///< "gfx942:sramecc+:xnack-".
  std::array<std::byte, 56> unread_6;
};

/// X(what it returns, the exported name, its parameters).
/// The plain hipGetDeviceProperties is still exported too, and fills in the struct of ROCm 5.
#define TILERT_HIP_FUNCTIONS(X)                                                                                      \
  X(Result, hipGetDevicePropertiesR0600, (Properties * properties, int ordinal))                                     \
  X(Result, hipInit, (unsigned flags))                                                                               \
  X(const char*, hipGetErrorName, (Result result))                                                                   \
  X(const char*, hipGetErrorString, (Result result))                                                                 \
  X(Result, hipGetDeviceCount, (int* count))                                                                         \
  X(Result, hipGetDevice, (int* ordinal))                                                                            \
  X(Result, hipSetDevice, (int ordinal))                                                                             \
  X(Result, hipDeviceSynchronize, ())                                                                                \
  X(Result, hipMalloc, (void** address, size_t bytes))                                                               \
  X(Result, hipFree, (void* address))                                                                                \
  X(Result, hipMemcpyAsync, (void* to, const void* from, size_t bytes, CopyKind kind, StreamHandle stream))          \
  X(Result, hipMemsetAsync, (void* to, int byte, size_t bytes, StreamHandle stream))                                 \
  X(Result, hipStreamSynchronize, (StreamHandle stream))                                                             \
  X(Result, hipLaunchHostFunc, (StreamHandle stream, void (*function)(void*), void* argument))                       \
  X(Result, hipEventCreate, (EventHandle * event))                                                                   \
  X(Result, hipEventDestroy, (EventHandle event))                                                                    \
  X(Result, hipEventRecord, (EventHandle event, StreamHandle stream))                                                \
  X(Result, hipEventElapsedTime, (float* milliseconds, EventHandle start, EventHandle end))                          \
  X(Result, hipModuleLoadData, (ModuleHandle * module, const void* code_object))                                     \
  X(Result, hipModuleUnload, (ModuleHandle module))                                                                  \
  X(Result, hipModuleGetFunction, (FunctionHandle * function, ModuleHandle module, const char* name))                \
  X(Result, hipModuleLaunchKernel,                                                                                   \
    (FunctionHandle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
     unsigned block_z, unsigned more_shared_bytes, StreamHandle stream, void** arguments, void** extra))

}  // namespace tilert::hip
