#pragma once

// The part of NVIDIA's interfaces that tilert calls, as of CUDA 12.0, declared here so that building needs no toolkit.
// tests/cuda/abi_test.cpp checks each declaration against NVIDIA's own.

#include <array>
#include <cstddef>
#include <cstdint>

namespace tilert::cuda {

using DeviceId = int;
using Address = unsigned long long;
using ContextHandle = struct OpaqueContext*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using LibraryHandle = struct OpaqueLibrary*;
using KernelHandle = struct OpaqueKernel*;
using FunctionHandle = struct OpaqueFunction*;
struct OpaqueTensorMap;

enum class Result : uint32_t {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  NoDevice = 100,
  InvalidImage = 200,
  InvalidContext = 201,
  EccUncorrectable = 214,
  InvalidPtx = 218,
  UnsupportedPtxVersion = 222,
  NotFound = 500,
  IllegalAddress = 700,
  LaunchOutOfResources = 701,
  LaunchTimeout = 702,
  Assert = 710,
  HardwareStackError = 714,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  InvalidAddressSpace = 717,
  InvalidProgramCounter = 718,
  LaunchFailed = 719,
  CooperativeLaunchTooLarge = 720,
};

enum class DeviceAttribute : uint32_t {
  MaxGridX = 5,
  MaxGridY = 6,
  MaxGridZ = 7,
  Multiprocessors = 16,
  L2CacheBytes = 38,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
  MaxSharedBytesOptIn = 97,
};

enum class FunctionAttribute : uint32_t {
  MaxThreads = 0,
  StaticSharedBytes = 1,
  Registers = 4,
  MaxDynamicSharedBytes = 8,
  AllowsLargeClusters = 14,
};
enum class JitOption : uint32_t { ErrorLog = 5, ErrorLogBytes = 6 };
enum class LibraryOption : uint32_t {};

enum class MapType : uint32_t {
  UInt8 = 0,
  UInt16 = 1,
  UInt32 = 2,
  Int32 = 3,
  UInt64 = 4,
  Int64 = 5,
  Float16 = 6,
  Float32 = 7,
  Float64 = 8,
  BFloat16 = 9,
};
enum class MapInterleave : uint32_t { None = 0 };
enum class MapSwizzle : uint32_t { None = 0, Bytes32 = 1, Bytes64 = 2, Bytes128 = 3 };
enum class MapPromotion : uint32_t { Bytes128 = 2 };
enum class MapFill : uint32_t { Zero = 0 };

struct Uuid {
  std::array<uint8_t, 16> bytes;
};

enum class LaunchFlag : uint32_t { Cooperative = 2, StartsEarly = 6 };

struct LaunchAttribute {
  LaunchFlag flag;
  alignas(8) std::array<int32_t, 16> value{1};
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  StreamHandle stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

/// X(the exported name, its parameters). Each returns a Result.
#define TILERT_CUDA_FUNCTIONS(X)                                                                              \
  X(cuInit, (unsigned flags))                                                                                 \
  X(cuDriverGetVersion, (int* version))                                                                       \
  X(cuGetErrorName, (Result result, const char** name))                                                       \
  X(cuGetErrorString, (Result result, const char** text))                                                     \
  X(cuDeviceGetCount, (int* count))                                                                           \
  X(cuDeviceGet, (DeviceId * device, int ordinal))                                                            \
  X(cuDeviceGetName, (char* name, int capacity, DeviceId device))                                             \
  X(cuDeviceGetUuid_v2, (Uuid * uuid, DeviceId device))                                                       \
  X(cuDeviceGetAttribute, (int* value, DeviceAttribute attribute, DeviceId device))                           \
  X(cuDeviceTotalMem_v2, (size_t* bytes, DeviceId device))                                                    \
  X(cuDevicePrimaryCtxRetain, (ContextHandle * context, DeviceId device))                                     \
  X(cuDevicePrimaryCtxRelease_v2, (DeviceId device))                                                          \
  X(cuCtxGetCurrent, (ContextHandle * context))                                                               \
  X(cuCtxPushCurrent_v2, (ContextHandle context))                                                             \
  X(cuCtxPopCurrent_v2, (ContextHandle * context))                                                            \
  X(cuCtxGetDevice, (DeviceId * device))                                                                      \
  X(cuCtxSynchronize, ())                                                                                     \
  X(cuMemAlloc_v2, (Address * address, size_t bytes))                                                         \
  X(cuMemFree_v2, (Address address))                                                                          \
  X(cuMemcpyAsync, (Address to, Address from, size_t bytes, StreamHandle stream))                             \
  X(cuMemsetD8Async, (Address to, unsigned char byte, size_t bytes, StreamHandle stream))                     \
  X(cuStreamSynchronize, (StreamHandle stream))                                                               \
  X(cuLaunchHostFunc, (StreamHandle stream, void (*function)(void*), void* data))                             \
  X(cuEventCreate, (EventHandle * event, unsigned flags))                                                     \
  X(cuEventDestroy_v2, (EventHandle event))                                                                   \
  X(cuEventRecord, (EventHandle event, StreamHandle stream))                                                  \
  X(cuEventElapsedTime, (float* milliseconds, EventHandle start, EventHandle end))                            \
  X(cuLibraryLoadData, (LibraryHandle * library, const void* code, JitOption* jit_options, void** jit_values, \
                        unsigned jit_count, LibraryOption* options, void** values, unsigned count))           \
  X(cuLibraryUnload, (LibraryHandle library))                                                                 \
  X(cuLibraryGetKernel, (KernelHandle * kernel, LibraryHandle library, const char* name))                     \
  X(cuKernelGetFunction, (FunctionHandle * function, KernelHandle kernel))                                    \
  X(cuFuncGetAttribute, (int* value, FunctionAttribute attribute, FunctionHandle function))                   \
  X(cuFuncSetAttribute, (FunctionHandle function, FunctionAttribute attribute, int value))                    \
  X(cuLaunchKernelEx, (const LaunchConfig* config, FunctionHandle function, void** arguments, void** extra))  \
  X(cuTensorMapEncodeTiled,                                                                                   \
    (OpaqueTensorMap * map, MapType type, uint32_t rank, void* address, const uint64_t* extents,              \
     const uint64_t* byte_strides, const uint32_t* box, const uint32_t* steps, MapInterleave interleave,      \
     MapSwizzle swizzle, MapPromotion promotion, MapFill fill))

using PtxCompilerHandle = struct OpaquePtxCompiler*;
enum class PtxResult : uint32_t { Success = 0 };

/// Likewise for the assembler that comes with the driver. Each returns a PtxResult.
#define TILERT_PTX_COMPILER_FUNCTIONS(X)                                                       \
  X(nvPTXCompilerCreate, (PtxCompilerHandle * compiler, size_t bytes, const char* ptx))        \
  X(nvPTXCompilerDestroy, (PtxCompilerHandle * compiler))                                      \
  X(nvPTXCompilerCompile, (PtxCompilerHandle compiler, int count, const char* const* options)) \
  X(nvPTXCompilerGetCompiledProgramSize, (PtxCompilerHandle compiler, size_t* bytes))          \
  X(nvPTXCompilerGetCompiledProgram, (PtxCompilerHandle compiler, void* cubin))

}  // namespace tilert::cuda
