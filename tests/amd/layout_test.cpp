// The compiler's layouts and the simulator's, each against AMD's own tables.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>

#include "golden/golden.h"
#include "simulator/amd_matrix.h"
#include "support/text.h"
#include "target/amd.h"

namespace tilert {
namespace {

using simulator::AmdFamily;

struct Part {
  const char* arch;
  AmdFamily family;
  std::vector<std::string> tables;  ///< CDNA 4's list only what it adds.
};

const std::vector<Part> kParts{{"gfx90a", AmdFamily::Cdna2, {"cdna2"}},
                               {"gfx942", AmdFamily::Cdna3, {"cdna3"}},
                               {"gfx950", AmdFamily::Cdna4, {"cdna4", "cdna3"}},
                               {"gfx1100", AmdFamily::Rdna3, {"rdna3"}},
                               {"gfx1201", AmdFamily::Rdna4, {"rdna4"}}};

std::string without_underscores(std::string name) {
  std::erase(name, '_');
  return name;
}

class AmdLayouts : public testing::TestWithParam<Part> {
 protected:
  void SetUp() override { TILERT_SKIP_WITHOUT_GOLDEN_TABLES(); }

  /// The tables have one of the types that share a layout, and none for the int8 that CDNA 4 adds.
  static std::optional<golden::Table> table_of(const AmdInstruction& instruction, const char* operand) {
    const char* file = instruction.name.starts_with("mfma") ? "amd_mfma.tsv" : "amd_wmma.tsv";
    std::string wanted = without_underscores(instruction.name);
    const bool is_float8 = instruction.a.is_float() && instruction.a.scalar_bits() == 8;
    if (is_float8) wanted.replace(wanted.size() - 6, 6, "fp8fp8");
    if (instruction.a == kBFloat16.with_lanes(8) && wanted.starts_with("mfma")) wanted.erase(wanted.size() - 4, 1);
    if (wanted.ends_with("1k") && GetParam().family != AmdFamily::Cdna2) wanted.resize(wanted.size() - 2);
    static std::map<std::string, decltype(golden::tables_in(""))> listings;
    if (!listings.contains(file)) listings[file] = golden::tables_in(file);
    for (const std::string& prefix : GetParam().tables) {
      for (const auto& [name, listed] : listings[file]) {
        if (without_underscores(name) == format("{}.v{}", prefix, wanted)) return golden::table(file, name, operand);
      }
    }
    EXPECT_EQ(instruction.a, kInt8.with_lanes(16)) << instruction.name << " has no table";
    return std::nullopt;
  }

  Target target_ = Target::named(GetParam().arch);
  std::vector<AmdInstruction> instructions_ = amd_instructions(target_);
};

TEST_P(AmdLayouts, TheSimulatorsAreTheTables) {
  ASSERT_FALSE(instructions_.empty());
  for (const AmdInstruction& instruction : instructions_) {
    if (!table_of(instruction, "A")) continue;
    const simulator::AmdProduct product{GetParam().family, static_cast<int>(instruction.side),
                                        static_cast<int>(instruction.k), instruction.a.element()};
    for (const std::string operand : {"A", "B", "C"}) {
      const golden::Table table = *table_of(instruction, operand.c_str());
      const int held = operand == "C" ? product.outputs_in_lane() : product.inputs_in_lane();
      ASSERT_EQ(std::ssize(table.entries), target_.warp_size * held) << instruction.name << " " << operand;
      ASSERT_EQ(held, (operand == "C" ? instruction.c : instruction.a).lanes) << instruction.name << " " << operand;
      for (const std::vector<int64_t>& entry : table.entries) {
        auto [row, column] =
            operand == "C" ? product.output_at(entry[0], entry[1]) : product.input_at(entry[0], entry[1]);
        if (operand == "B") std::swap(row, column);
        ASSERT_EQ((std::vector<int64_t>{entry[0], entry[1], row, column}), entry) << instruction.name << " " << operand;
      }
    }
  }
}

TEST_P(AmdLayouts, EachInstructionsAccumulatorIsTheTables) {
  for (const AmdInstruction& instruction : instructions_) {
    const golden::Table table = table_of(instruction, "C").value_or(golden::Table{});
    for (const std::vector<int64_t>& entry : table.entries)
      ASSERT_EQ(instruction.accumulator.coordinate(entry[0], entry[1]), (std::vector{entry[2], entry[3]}));
  }
}

/// An atom may number k as it likes, so long as its instructions pair each of a's with the same of b's, once.
TEST_P(AmdLayouts, EachAtomMultipliesWhatItsLayoutsSay) {
  ASSERT_FALSE(target_.atoms.empty());
  for (const MatrixAtom& atom : target_.atoms) {
    SCOPED_TRACE(atom.name);
    const auto instruction =
        std::ranges::find(instructions_, atom.name.substr(0, atom.name.find('.')), &AmdInstruction::name);
    ASSERT_NE(instruction, instructions_.end());
    if (instruction->a == kInt8.with_lanes(16) && atom.transposed) continue;
    const golden::Table sums = *table_of(*instruction, "C");
    for (const std::vector<int64_t>& entry : sums.entries) {
      const std::vector<int64_t> at = atom.c.coordinate(entry[0], entry[1]);
      ASSERT_EQ(at, (atom.transposed ? std::vector{entry[3], entry[2]} : std::vector{entry[2], entry[3]}));
    }

    std::map<std::pair<int64_t, int64_t>, int64_t> atoms_k;  // By the instruction, and its own k.
    for (const bool is_first : {true, false}) {
      const bool is_a = is_first != atom.transposed;
      const golden::Table table = *table_of(*instruction, is_first ? "A" : "B");
      for (int64_t part = 0; part < atom.instructions; ++part) {
        for (const std::vector<int64_t>& entry : table.entries) {
          const std::vector<int64_t> at =
              (is_a ? atom.a : atom.b).coordinate(entry[0], part * instruction->a.lanes + entry[1]);
          ASSERT_EQ(at[is_a ? 0 : 1], entry[is_first ? 2 : 3]);
          const int64_t k = at[is_a ? 1 : 0];
          ASSERT_EQ(atoms_k.try_emplace({part, entry[is_first ? 3 : 2]}, k).first->second, k);
        }
      }
    }
    std::set<int64_t> covered;
    for (const auto& [place, k] : atoms_k) covered.insert(k);
    EXPECT_EQ(std::ssize(atoms_k), atom.k());
    EXPECT_EQ(std::ssize(covered), atom.k());
  }
}

INSTANTIATE_TEST_SUITE_P(, AmdLayouts, testing::ValuesIn(kParts), [](const auto& part) { return part.param.arch; });

}  // namespace
}  // namespace tilert
