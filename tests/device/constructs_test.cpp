#include "device.h"

namespace tilert::device_test {
namespace {

class Constructs : public DeviceTest {
 protected:
  void check(const std::string& name) const {
    const Values zeros(512);
    compile("constructs.py", ("check_" + name).c_str())(
        {input(kInt32, {512}, zeros), input(kFloat32, {512}, zeros), {.kind = TILERT_ARGUMENT_INTEGER, .integer = 3}});
  }
};

TEST_P(Constructs, LazyOperands) {
  check("a_skipped_operand_has_no_effect");
  check("a_condition_is_read_before_its_operand_changes_it");
}

TEST_P(Constructs, Blocks) {
  check("a_block_without_with_lasts_to_the_end_of_its_scope");
  check("launches_in_a_loop_and_under_a_condition");
  check("plain_python_opens_blocks");
}

TEST_P(Constructs, Views) {
  check("views_with_strides");
  check("atomics_on_a_view_of_another_type");
  check("views_of_bools");
}

TEST_P(Constructs, Vectors) {
  check("one_thread_moves_vectors");
  check("slices_are_vectors");
}

TEST_P(Constructs, Layouts) {
  check("iterations_run_where_their_layout_says");
  check("a_wide_access_takes_neighbours_in_memory");
  check("a_fragment_grows_to_the_loop_that_fills_it");
}

TEST_P(Constructs, Arithmetic) {
  check("narrow_integers_are_computed_in_32_bits");
  check("bits_are_lost_where_that_is_the_point");
  check("bools_count");
  check("constants_are_rounded_last");
}

TEST_P(Constructs, Schedulers) { check("schedulers_of_ones_own"); }

TEST_P(Constructs, TensorsThatAreSaidToOverlapMayDoSo) {
  constexpr int64_t kTile = int64_t{64} * 64;
  const Tensor both = input(kFloat32, {8, 64, 64}, tabulate(8 * kTile, [](int64_t at) { return at % 64; }));
  compile("constructs.py", "shift_in_place")({both, both});
  EXPECT_TRUE(both.holds(tabulate(8 * kTile, [](int64_t at) {
    const int64_t step = at / kTile;
    return (step % 2 == 0 ? at : at / 64) % 64 + step;
  })));
}

TILERT_TEST_ON_EVERY_DEVICE(Constructs);
TILERT_TEST_ON_NVIDIA(Constructs);

}  // namespace
}  // namespace tilert::device_test
