// Checks runtime/hip/abi.h against AMD's headers, where ROCm 6 or later has them.

#include "runtime/hip/abi.h"

#include <gtest/gtest.h>

#include <type_traits>

#if __has_include(<hip/hip_runtime_api.h>)
#define __HIP_PLATFORM_AMD__  // NOLINT(bugprone-reserved-identifier)
#include <hip/hip_runtime_api.h>
#endif

namespace tilert::hip {
namespace {

#if HIP_VERSION_MAJOR >= 6

/// AMD's spelling of one of our types.
template <class Ours>
struct Amd : std::type_identity<Ours> {};
template <class Ours>
using AmdType = typename Amd<Ours>::type;
template <class Ours>
struct Amd<Ours*> : std::type_identity<AmdType<Ours>*> {};
template <class Returned, class... Taken>
struct Amd<Returned(Taken...)> : std::type_identity<AmdType<Returned>(AmdType<Taken>...)> {};

#define SAME(Ours, Theirs)                                                           \
  static_assert(sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs)); \
  template <>                                                                        \
  struct Amd<Ours> : std::type_identity<Theirs> {}

SAME(StreamHandle, hipStream_t);
SAME(EventHandle, hipEvent_t);
SAME(ModuleHandle, hipModule_t);
SAME(FunctionHandle, hipFunction_t);
SAME(Result, hipError_t);
SAME(CopyKind, hipMemcpyKind);
SAME(Properties, hipDeviceProp_tR0600);

TEST(HipAbi, FunctionsAreDeclaredAsInTheHeader) {
  // Some have templates beside them, so the cast picks the one of this type, if there is one.
  // NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a type.
#define CHECK(returned, name, parameters) \
  EXPECT_TRUE((std::is_pointer_v<decltype(static_cast<AmdType<returned parameters>*>(&::name))>));
  TILERT_HIP_FUNCTIONS(CHECK)
#undef CHECK
}

TEST(HipAbi, PropertiesLieWhereTheHeaderPutsThem) {
#define CHECK(ours, theirs)                                                      \
  EXPECT_EQ(offsetof(Properties, ours), offsetof(hipDeviceProp_tR0600, theirs)); \
  EXPECT_EQ(sizeof(Properties::ours), sizeof(hipDeviceProp_tR0600::theirs))
  CHECK(name, name);
  CHECK(memory_bytes, totalGlobalMem);
  CHECK(max_grid, maxGridSize);
  CHECK(multiprocessors, multiProcessorCount);
  CHECK(l2_cache_bytes, l2CacheSize);
  CHECK(architecture, gcnArchName);
#undef CHECK
}

TEST(HipAbi, ConstantsHaveTheHeadersNumbers) {
  using enum Result;
  const std::initializer_list<std::pair<Result, hipError_t>> results{
      {Success, hipSuccess},
      {InvalidValue, hipErrorInvalidValue},
      {OutOfMemory, hipErrorOutOfMemory},
      {InsufficientDriver, hipErrorInsufficientDriver},
      {NoDevice, hipErrorNoDevice},
      {InvalidDevice, hipErrorInvalidDevice},
      {InvalidImage, hipErrorInvalidImage},
      {NoBinaryForGpu, hipErrorNoBinaryForGpu},
      {EccUncorrectable, hipErrorECCNotCorrectable},
      {NotFound, hipErrorNotFound},
      {IllegalAddress, hipErrorIllegalAddress},
      {LaunchOutOfResources, hipErrorLaunchOutOfResources},
      {LaunchTimeout, hipErrorLaunchTimeOut},
      {Assert, hipErrorAssert},
      {LaunchFailed, hipErrorLaunchFailure}};
  for (const auto& [ours, theirs] : results) EXPECT_EQ(static_cast<int>(ours), static_cast<int>(theirs));
  EXPECT_EQ(static_cast<int>(CopyKind::Inferred), static_cast<int>(hipMemcpyDefault));
}

#else

TEST(HipAbi, IsAsInTheHeader) { GTEST_SKIP() << "there are no headers of ROCm 6 or later; set TILERT_HIP_HEADERS"; }

#endif

}  // namespace
}  // namespace tilert::hip
