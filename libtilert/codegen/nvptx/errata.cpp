#include "codegen/nvptx/errata.h"

#include <array>
#include <sstream>
#include <string_view>

#include "support/text.h"

namespace tilert::codegen {

// Where only one half of an add.s16x2 is used, ptxas 13.0 turns a constant operand into 0. LLVM makes such sums out of
// wider ones and has no switch against it, so the halves are added here without their top bits, which cannot carry.
std::string avoid_errata(std::string ptx) {
  constexpr std::string_view kPairSum = "\tadd.s16x2 ";
  for (size_t start = 0; (start = ptx.find(kPairSum, start)) != std::string::npos;) {
    const size_t first = start + kPairSum.size();
    const size_t end = ptx.find(';', first);
    std::istringstream text(ptx.substr(first, end - first));
    std::array<std::string, 3> operands;
    for (std::string& operand : operands) std::getline(text >> std::ws, operand, ',');
    ptx.replace(
        start, end + 1 - start,
        format("\t{{ .reg .b32 a, b, tops; xor.b32 tops, {1}, {2}; and.b32 tops, tops, 0x80008000; "
               "and.b32 a, {1}, 0x7FFF7FFF; and.b32 b, {2}, 0x7FFF7FFF; add.s32 a, a, b; xor.b32 {0}, a, tops; }}",
               operands[0], operands[1], operands[2]));
  }
  return ptx;
}

}  // namespace tilert::codegen
