#pragma once

// Compiles IR in its text form and runs it.

#include <gtest/gtest.h>

#include <future>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "artifact/artifact.h"
#include "runtime/device.h"

namespace tilert::test {

/// The bits of each element, zero-extended.
using Words = std::vector<uint64_t>;

struct Array {
  DType type;
  Words words;
  std::vector<int64_t> shape;  ///< Empty means one dimension.
  int64_t misalignment = 0;    ///< In elements, or in bytes if those are larger.
};

using Input = std::variant<Array*, int64_t, double>;

/// Null for "cuda" where there is no GPU.
std::shared_ptr<runtime::Device> device_named(const std::string& name);

/// Thread IR goes straight to code generation, and tile IR through the passes first.
Artifact compile_text(const std::string& text, const std::string& target);

/// Copies the arrays to the device, launches, and copies them back.
void launch(const std::string& device, const Artifact& artifact, const std::vector<Input>& inputs);
void run(const std::string& device, const std::string& text, const std::vector<Input>& inputs);

/// An expression of `a`, `b` and `c`, which are vectors unless `lanes` is 1.
struct Elementwise {
  std::string expression;
  DType operand;
  DType result = operand;
  int lanes = 1;
  bool fast_math = false;

  std::string program(size_t operand_count) const;
  Words apply(const std::string& device, const std::vector<Words>& operands) const;
};

/// Calls `test` on every item at once. These tests spend their time compiling, and a GPU's host has many cores.
template <class Item, class Test>
void test_each(const std::vector<Item>& items, const Test& test) {
  std::vector<std::future<void>> runs;
  runs.reserve(items.size());
  for (const Item& item : items) runs.push_back(std::async(std::launch::async, test, item));
  for (std::future<void>& each : runs) each.get();
}

/// What `ptxas -v` says, or nothing if it is not on the PATH. Its refusal fails the test.
std::optional<std::string> assemble(const std::string& ptx, const std::string& arch);

/// A suite whose parameter names a device, and which skips one that is absent.
class OnDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  static const std::string& device() { return GetParam(); }
  static bool is_gpu() { return device() == "cuda"; }
};

std::string name_by_device(const testing::TestParamInfo<std::string>& info);

}  // namespace tilert::test
