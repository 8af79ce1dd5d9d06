// A product that compiles nothing. It is built twice: with libtilert, frozen, and with libtilert-runtime.

#include <cmath>
#include <fstream>
#include <sstream>

#include "api/allocations.h"
#include "api/client.h"
#include "artifact/serialize.h"

namespace tilert::api_test {
namespace {

class Shipped : public Client {
 protected:
  Shipped() { scratch_.write("scale.py", kScale); }

  std::shared_ptr<tilert_artifact> compiled(const std::string& kernel) const {
    run_program("compile " + kernel + " --target cpu -o a.tilert");
    const std::string bytes = (std::ostringstream() << std::ifstream(scratch_.path("a.tilert")).rdbuf()).str();
    return make(tilert_artifact_release, tilert_artifact_from_bytes, bytes.data(), bytes.size());
  }
};

TEST_F(Shipped, APackedStoreGivesTheWinnersBySourceOrByName) {
  scratch_.write("t.toml",
                 "device = 'cpu'\n[[kernel]]\nsource = 'scale.py'\nparams.factor = 5\nsizes.n = 64\nspace.tile = 32");
  run_program("tune t.toml");
  run_program("pack t.toml --target cpu sm_90a -o shipped.db");
  const std::string shipped = scratch_.path("shipped.db");
  context_ = context_with({.flags = TILERT_CONTEXT_FROZEN, .shipped_store_path = shipped.c_str()});
  tilert_define define{"factor", "5"};
  for (const tilert_source* source : std::array<tilert_source*, 2>{source_.get(), nullptr}) {
    request_ = {sizeof request_, source, source ? nullptr : "scale", &define, 1};
    const Kernel kernel = create();
    EXPECT_STREQ(configuration_of(kernel).defines[0].value, "32");
    EXPECT_EQ(scaled(kernel), 16);
    make(tilert_artifact_release, tilert_artifact_compile, context_.get(), &request_, "sm_90a");
  }
  if (!kIsSanitized && tilert_capabilities() == 0) {
    EXPECT_THAT(codes_when_allocations_fail([&] { return try_to_create(); }),
                testing::IsSubsetOf<int32_t>({TILERT_OK, TILERT_ERROR_OUT_OF_MEMORY, TILERT_ERROR_NOT_BUILT}));
    EXPECT_STREQ(configuration_of(create()).defines[0].value, "32");
  }
  define.value = "6";
  EXPECT_TRUE(is_error(try_to_create(), TILERT_ERROR_NOT_BUILT, "scale(factor=6) for cpu has not been built"));
}

TEST_F(Shipped, AMissGoesToTheCallback) {
  const std::shared_ptr<tilert_artifact> artifact = compiled("scale.py -D factor=10");
  const auto supply = [](void* given, const tilert_miss* miss) {
    return std::string(miss->entry) + " " + miss->target == "scale cpu" ? static_cast<const tilert_artifact*>(given)
                                                                        : nullptr;
  };
  context_ = context_with({.flags = TILERT_CONTEXT_FROZEN, .on_miss = supply, .miss_user_data = artifact.get()});
  EXPECT_EQ(scaled(create()), 31);
  request_.entry = "other";
  EXPECT_TRUE(is_error(try_to_create(), TILERT_ERROR_NOT_BUILT, "the context has no store"));
}

TEST_F(Shipped, CodeForInstructionsThatTheCpuLacksIsRefused) {
  Artifact changed = deserialize(bytes_of(compiled("scale.py").get()));
  ASSERT_THAT(changed.host_features, testing::HasSubstr("sse2"));
  changed.host_features += ",avx1024";
  const std::string bytes = serialize(changed);
  const auto artifact = make(tilert_artifact_release, tilert_artifact_from_bytes, bytes.data(), bytes.size());
  tilert_kernel* kernel = nullptr;
  EXPECT_TRUE(is_error(tilert_kernel_from_artifact(device_.get(), artifact.get(), &kernel), TILERT_ERROR_UNSUPPORTED,
                       "'scale' was compiled for a CPU with avx1024, which this one lacks"));
}

TEST_F(Shipped, HostCodeWithConstantsCallsAndBarriersLoads) {
  scratch_.write("k.py", R"(
import tilelang.language as T

@T.prim_func
def rotate(X: T.Tensor((4096,), "float32")):
    with T.Kernel(1, threads=64):
        staged = T.alloc_shared((4096,), "float32")
        own = T.alloc_local((4096,), "float32")
        thread = T.get_thread_binding()
        T.clear(own)
        T.copy(X, staged)
        X[thread] = T.exp(staged[(thread + 1) % 64]) + own[T.cast(staged[thread], "int32")]
)");
  const Kernel kernel = make(tilert_kernel_release, tilert_kernel_from_artifact, device_.get(), compiled("k.py").get());
  std::vector<float> x(4096, 1);
  x[5] = 2;
  const int64_t extent = std::ssize(x);
  const tilert_tensor tensor{x.data(), {TILERT_MEMORY_HOST}, 1, {TILERT_DTYPE_FLOAT, 32, 1}, &extent};
  const tilert_argument argument{.tensor = &tensor};
  require(tilert_kernel_launch(kernel.get(), &argument, 1, nullptr));
  EXPECT_FLOAT_EQ(x[4], std::exp(2.0F));
  EXPECT_FLOAT_EQ(x[5], std::exp(1.0F));
}

}  // namespace
}  // namespace tilert::api_test
