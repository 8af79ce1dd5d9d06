// The same wrongs, done to every function of both libraries. Each must give an error or the right result.

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <set>
#include <utility>

#include "api/allocations.h"
#include "api/calls.h"

namespace tilert::api_test {
namespace {

using Kind = Tamperer::Kind;
using Pointer = Tamperer::Pointer;
using testing::AnyOf;

struct Seen {
  std::string name;
  Kind kind;
  size_t struct_size;
};

std::vector<Seen> pointers_of(const Call& call) {
  std::vector<Seen> seen;
  const Tamperer watcher([&](const Pointer& one) {
    seen.push_back({one.name, one.kind, one.kind == Kind::Required ? 0 : *static_cast<const size_t*>(one.address)});
    return one.address;
  });
  EXPECT_TRUE(is_error(call.make(watcher), call.usual_code, "")) << call.function;
  return seen;
}

tilert_error* make_with(const Call& call, const Seen& victim, const std::function<const void*(const void*)>& swap) {
  return call.make(Tamperer([&](const Pointer& one) {
    return one.name == victim.name && one.kind == victim.kind ? swap(one.address) : one.address;
  }));
}

/// A page that is followed by one which faults.
class Precipice {
 public:
  Precipice() { mprotect(pages_ + kPage, kPage, PROT_NONE); }
  Precipice(const Precipice&) = delete;
  Precipice& operator=(const Precipice&) = delete;
  ~Precipice() { munmap(pages_, 2 * kPage); }

  /// A copy of a struct, cut short or padded with `padding` to `size`, which ends at the edge.
  const void* place(const void* given, size_t size, uint8_t padding) {
    uint8_t* copy = pages_ + kPage - size;
    std::memset(copy, padding, size);
    std::memcpy(copy, given, std::min(size, *static_cast<const size_t*>(given)));
    return std::memcpy(copy, &size, sizeof size);
  }

  uint8_t last_byte() const { return pages_[kPage - 1]; }

 private:
  static constexpr size_t kPage = 4096;
  uint8_t* pages_ =
      static_cast<uint8_t*>(mmap(nullptr, 2 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

TEST_P(EveryCall, IsInTheTable) {
  std::set<std::string> declared;
  std::ifstream header(TILERT_SOURCE_DIR "/include/tilert.h");
  const std::string start = "TILERT_API tilert_error* ";
  for (std::string line; std::getline(header, line);) {
    if (line.starts_with(start)) declared.insert(line.substr(start.size(), line.find('(') - start.size()));
  }
  std::set<std::string> listed;
  for (const Call& call : calls()) listed.insert(call.function);
  EXPECT_EQ(listed, declared);
}

TEST_P(EveryCall, NamesAPointerThatIsNull) {
  for (const Call& call : calls()) {
    if (call.usual_code == TILERT_ERROR_UNSUPPORTED) continue;
    for (const Seen& pointer : pointers_of(call)) {
      tilert_error* error = make_with(call, pointer, [](const void*) { return nullptr; });
      const bool is_optional = pointer.name == "options";
      EXPECT_TRUE(is_optional ? is_error(error, call.usual_code, "")
                              : is_error(error, TILERT_ERROR_INVALID_ARGUMENT, "'" + pointer.name + "' is NULL"))
          << call.function << " with no " << pointer.name;
    }
  }
  expect_all_still_works();
}

TEST_P(EveryCall, TakesAStructOfAnyVersionAndTouchesNothingPastIt) {
  Precipice precipice;
  for (const Call& call : calls()) {
    if (call.usual_code == TILERT_ERROR_UNSUPPORTED) continue;
    for (const Seen& pointer : pointers_of(call)) {
      if (pointer.kind == Kind::Required) continue;
      SCOPED_TRACE(call.function + ", " + pointer.name);
      const auto resized = [&](size_t size, uint8_t padding) {
        return make_with(call, pointer, [&](const void* given) { return precipice.place(given, size, padding); });
      };
      for (size_t size = sizeof size; size < pointer.struct_size; size += sizeof size) {
        // What is left of a request is no longer one for a kernel that the store has.
        const int32_t code = code_of(resized(size, 0));
        if (pointer.name == "request" && size <= offsetof(tilert_request, define_count)) continue;
        EXPECT_EQ(code, call.usual_code) << size;
      }
      EXPECT_TRUE(is_error(resized(pointer.struct_size + 16, 0), call.usual_code, ""));
      if (pointer.kind == Kind::StructToRead) {
        EXPECT_TRUE(is_error(resized(pointer.struct_size + 16, 1), TILERT_ERROR_UNSUPPORTED, "sets a field"));
      } else {
        require(resized(pointer.struct_size + 16, 1));
        EXPECT_EQ(precipice.last_byte(), 0);
      }
      for (size_t rubbish : {size_t{0}, size_t{4}, size_t{20}, size_t{1} << 32, SIZE_MAX}) {
        EXPECT_TRUE(is_error(make_with(call, pointer, [&](const void*) { return &rubbish; }),
                             TILERT_ERROR_INVALID_ARGUMENT, "the struct_size of '" + pointer.name + "'"));
      }
    }
  }
  expect_all_still_works();
}

TEST_P(EveryCall, SurvivesEachOfItsAllocationsFailing) {
  if (kIsSanitized) GTEST_SKIP() << "a sanitizer has malloc";
  if (is_on_cpu() && tilert_capabilities() != 0) GTEST_SKIP() << "LLVM loads this library's code for the CPU";
  for (const Call& call : calls()) {
    SCOPED_TRACE(call.function);
    // A store that cannot be read is a miss.
    EXPECT_THAT(codes_when_allocations_fail([&] { return call.make({}); }),
                testing::IsSubsetOf<int32_t>({call.usual_code, TILERT_ERROR_OUT_OF_MEMORY, TILERT_ERROR_NOT_BUILT}));
    EXPECT_TRUE(is_error(call.make({}), call.usual_code, ""));
  }
  expect_all_still_works();
}

TEST_P(EveryCall, SurvivesEachOfItsDriverCallsFailing) {
  if (is_on_cpu()) GTEST_SKIP() << "the CPU has no driver";
  for (const auto& [failure, code] : {std::pair{cuda::Result::InvalidValue, TILERT_ERROR_DEVICE},
                                      {cuda::Result::OutOfMemory, TILERT_ERROR_OUT_OF_MEMORY},
                                      {cuda::Result::IllegalAddress, TILERT_ERROR_DEVICE_LOST}}) {
    driver_.failure = failure;
    for (const Call& call : calls()) {
      // Unless it is needed, the kernel's code is unloaded, so that there is loading to fail and something to trim.
      kernel_ = create();
      const bool needs_kernel = std::ranges::count(pointers_of(call), "kernel", &Seen::name) > 0;
      for (int number = 1;; ++number) {
        kernel_ = create();
        if (!needs_kernel) kernel_ = nullptr;
        if (call.function != "tilert_device_trim") require(tilert_device_trim(device_.get()));
        driver_.calls = 0;
        driver_.failing_call = number;
        const int32_t got = code_of(call.make({}));
        driver_.failing_call = 0;
        ASSERT_THAT(got, AnyOf(call.usual_code, code)) << call.function << " at driver call " << number;
        ASSERT_EQ(driver_.pushed_contexts, 0) << call.function << " at driver call " << number;
        if (driver_.calls < number) break;
      }
    }
  }
  expect_all_still_works();
  kernel_ = nullptr;
  job_ = nullptr;
  device_ = nullptr;
  EXPECT_EQ(driver_.libraries, 0);
  EXPECT_EQ(driver_.gpus[0].primary_retains, 0);
  // What the driver was asked to free and did not.
  for (void* memory : std::exchange(driver_.allocations, {})) std::free(memory);
}

TEST_P(EveryCall, HandlesAreReleasedInAnyOrder) {
  std::array order{0, 1, 2, 3, 4, 5};
  do {
    context_ = context_with({.flags = TILERT_CONTEXT_FROZEN, .shipped_store_path = shipped_.c_str()});
    device_ = make(tilert_device_release, tilert_device_open, GetParam(), nullptr);
    use_text(kScale, "scale.py");
    artifact_ = make(tilert_artifact_release, tilert_artifact_compile, context_.get(), &request_, target_.c_str());
    kernel_ = make(tilert_kernel_release, tilert_kernel_from_artifact, device_.get(), artifact_.get());
    const std::string bytes = bytes_of(artifact_.get());
    void* never_deallocated = nullptr;
    require(tilert_device_allocate(device_.get(), 8, &never_deallocated));
    job_ = make(tilert_job_release, tilert_job_create_kernel, context_.get(), device_.get(), &request_);

    const std::array<std::function<void()>, 6> releases{
        [&] { context_ = nullptr; },
        [&] { device_ = nullptr; },
        [&] { source_ = nullptr; },
        [&] { EXPECT_EQ(bytes_of(std::exchange(artifact_, nullptr).get()), bytes); },
        [&] { require(launch({}, std::exchange(kernel_, nullptr).get())); },
        [&] {
          const Kernel kernel = make(tilert_kernel_release, tilert_job_finish, std::exchange(job_, nullptr).get());
          require(launch({}, kernel.get()));
        }};
    for (const int index : order) releases[index]();
    ASSERT_EQ(driver_.libraries + driver_.gpus[0].primary_retains + std::ssize(driver_.allocations), 0);
  } while (std::ranges::next_permutation(order).found);
}

INSTANTIATE_TEST_SUITE_P(On, EveryCall, testing::Values("cpu", "cuda"),
                         [](const auto& info) { return std::string(info.param); });

TEST(Null, IsHarmlessWhereNothingCanFail) {
  tilert_error_free(nullptr);
  tilert_context_release(nullptr);
  tilert_device_release(nullptr);
  tilert_source_release(nullptr);
  tilert_artifact_release(nullptr);
  tilert_kernel_release(nullptr);
  tilert_job_cancel(nullptr);
  tilert_job_release(nullptr);
  EXPECT_EQ(tilert_job_wait(nullptr, -1), 1);
  EXPECT_EQ(tilert_source_entry_count(nullptr), 0);
  EXPECT_EQ(tilert_standard_kernel_name(SIZE_MAX), nullptr);
  EXPECT_EQ(tilert_error_code(nullptr), TILERT_OK);
  EXPECT_STREQ(tilert_error_message(nullptr), "");
  EXPECT_STREQ(tilert_error_file(nullptr), "");
  EXPECT_EQ(tilert_error_line(nullptr), 0);
  EXPECT_EQ(tilert_error_column(nullptr), 0);
}

}  // namespace
}  // namespace tilert::api_test
