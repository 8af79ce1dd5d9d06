#include "autotune/npy.h"

#include <gmock/gmock.h>

#include "common/errors.h"
#include "common/scratch.h"

namespace tilert::autotune {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

/// A file as numpy.save writes it, with its header padded to 128 bytes.
std::string npy(std::string_view descr, std::string_view order, std::string_view shape, std::string_view data) {
  return "\x93NUMPY\x01\x00\x76\x00"s +
         format("{:117}\n{}", format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}", descr, order, shape), data);
}

class NpyFiles : public testing::Test {
 protected:
  Array read(std::string_view bytes) const { return read_npy(scratch_.write("a.npy", bytes)); }

  test::Scratch scratch_;
};

TEST_F(NpyFiles, AreWrittenAsNumPyWritesThem) {
  EXPECT_EQ(npy_header(kInt16, std::vector<int64_t>{3}), npy("'<i2'", "False", "(3,)", ""));
  EXPECT_EQ(npy_header(kBool, {}), npy("'|b1'", "False", "()", ""));
}

TEST_F(NpyFiles, AreReadWithTheirTypeAndShape) {
  const Array array = read(npy("'<f2'", "False", "(1, 2)", "abcd"));
  EXPECT_EQ(array.type, kFloat16);
  EXPECT_THAT(array.shape, ElementsAre(1, 2));
  EXPECT_EQ(array.bytes, "abcd");
  EXPECT_THAT(read(npy("'<f4'", "False", "(0, 5)", "")).shape, ElementsAre(0, 5));
  EXPECT_THAT(read(npy("'<f4'", "False", "()", "abcd")).shape, ElementsAre());
}

TEST_F(NpyFiles, MayBeBigEndianOrTransposed) {
  EXPECT_EQ(read(npy("'>i2'", "False", "(2,)", "abcd")).bytes, "badc");
  EXPECT_EQ(read(npy("'|u1'", "True", "(2, 3)", "adbecf")).bytes, "abcdef");
  EXPECT_EQ(read(npy("'|u1'", "True", "(2, 2, 2)", "aecgbfdh")).bytes, "abcdefgh");
}

TEST_F(NpyFiles, MayHaveTheLongerHeaderOfVersionTwo) {
  const std::string header = "{'descr': '|u1', 'fortran_order': False, 'shape': (2,), }\n";
  EXPECT_EQ(read("\x93NUMPY\x02\x00"s + static_cast<char>(header.size()) + "\0\0\0"s + header + "ab").bytes, "ab");
}

TEST_F(NpyFiles, ThatCannotBeUsedAreRefusedWithTheCause) {
  const std::map<std::string, std::string> errors{
      {"", "it is not a .npy file"},
      {"1.0, 2.0, 3.0, 4.0\n", "it is not a .npy file"},
      {"PK\x03\x04", "it is an .npz archive"},
      {npy("'<f4'", "False", "(2,)", "").substr(0, 40), "it ends inside its header"},
      {npy("'<f4'", "False", "(2,)", "abcd"), "a float32 array of shape (2,) has 8 bytes, but it holds 4"},
      {npy("'<f4'", "False", "(4611686018427387904, 4)", ""), "the shape in its header is damaged"},
      {npy("'<f4'", "False", "(-1,)", ""), "the shape in its header is damaged"},
      {"\x93NUMPY\x01\x00\xFF\x00"s +
           format("{:255}", "{'descr': '|u1', 'shape': (" + join(std::vector(65, 1), ",") + ")}"),
       "the shape in its header is damaged"},
      {npy("'<c8'", "False", "(0,)", ""), "its dtype '<c8' is not a bool, an integer or a float"},
      {npy("[('a', '<f4')]", "False", "(0,)", ""), "it holds records"},
  };
  for (const auto& row : errors)
    EXPECT_THAT(test::error_of([&] { read(row.first); }), HasSubstr("a.npy: " + row.second));
}

}  // namespace
}  // namespace tilert::autotune
