#include <gmock/gmock.h>

#include "frontend/syntax/parser.h"
#include "support/error.h"

namespace tilert::frontend {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

ast::Block parse(const std::string& text) { return parse_file(std::make_shared<SourceFile>(SourceFile{"k.py", text})); }

std::string syntax_error(const std::string& text) {
  try {
    parse(text);
  } catch (const Error& error) {
    return error.render();
  }
  return "no error";
}

TEST(Syntax, HostCodeParses) {
  const ast::Block block = parse(R"py(
from . import (a as b, c,)
@first
@second(1)[2]
class C(Base, metaclass=M):
    x: int = 1
    async def f(self, a, /, b=1, *c, d, **e) -> "C":
        async with a as b, c:
            async for x in y: await z
        yield from (i async for i in a if i if j for j in k)
try:
    del a[1:2, ::3], b.c
except* (A, B) as e:
    raise X from e
finally:
    global g
match point:
    case Point(x=0, y=[1, *_]) | {"k": -1 + 2j, **rest} if (n := 3): pass
with (open(a) as f, open(b) as g,): pass
match = lambda *a, k=1: f"{a!r:>{k}} {{}} {k=}" rb'\d' if 1_0 < 0x_f <= 1e-3 else a @ b
)py");
  EXPECT_EQ(block.size(), 7);
}

TEST(Syntax, FilesParseAsTheyAreSaved) {
  for (const char* text : {"\xEF\xBB\xBFif a:\n  b\n", "if a:\r\n  b\r\n", "if a:\n\tb", "if a: \\\n  b # c",
                           "if a:\r  b\r", "if a:\n\\\n  b", "if a:\n \\\n# c\n  b", "\f\nif a:\n\f  b\f\n",
                           "# coding: latin-1\nif a: # d\xE9j\xE0\n  b", "if 大小 + µ: # 大\n  b"}) {
    const ast::Block block = parse(text);
    ASSERT_EQ(block.size(), 1) << text;
    EXPECT_EQ(block[0].body.at(0).value.text, "b");
  }
}

TEST(Syntax, ErrorsHaveTheirPlace) {
  EXPECT_THAT(syntax_error("x = 1\ny = (2,\n"), StartsWith("k.py:2:5: error: '(' was never closed"));
  EXPECT_THAT(syntax_error("def f()\n  pass\n"), StartsWith("k.py:1:8: error: expected ':'"));
  EXPECT_THAT(syntax_error("if a:\n    b\n  c\n"), StartsWith("k.py:3:3: error: this line's indentation"));
  EXPECT_THAT(syntax_error("é = “a”\n"), StartsWith("k.py:1:5: error: invalid character"));
  EXPECT_THAT(syntax_error("f(a=1, 2)\n"), StartsWith("k.py:1:8: error: a positional argument"));
  EXPECT_THAT(syntax_error("x = f'{1 +}'\n"), StartsWith("k.py:1:11: error: expected an expression"));
}

TEST(Syntax, TextThatCouldBeMisreadIsRefused) {
  EXPECT_THAT(syntax_error("# coding: latin-1\nx = 'd\xE9j\xE0'\n"),
              StartsWith("k.py:2:7: error: this text is not UTF-8"));
  EXPECT_THAT(syntax_error("x = 1\nｘ = 2\n"), StartsWith("k.py:2:1: error: invalid character 'ｘ' (U+FF58)"));
  EXPECT_THAT(syntax_error("if a:\n\tb\n        c\n"),
              StartsWith("k.py:3:9: error: the indentation mixes tabs and spaces"));
  EXPECT_THAT(syntax_error("x = 1\ry = 2 2\r"), HasSubstr("\ny = 2 2\n      ^"));
}

TEST(Syntax, DepthIsBounded) {
  const auto repeated = [](std::string_view text) { return join(std::vector(20'000, text), ""); };
  EXPECT_THAT(syntax_error("x = " + repeated("(")), HasSubstr("nested more than"));
  EXPECT_THAT(syntax_error("x = " + repeated("-") + "1"), HasSubstr("nested more than 200 deep"));
  EXPECT_THAT(syntax_error("x = " + repeated("1+") + "1"), HasSubstr("chains more than"));
  EXPECT_THAT(syntax_error("x = " + repeated("lambda:") + "1"), HasSubstr("nested more than 200 deep"));
  EXPECT_THAT(syntax_error("if a: pass\n" + repeated("elif a: pass\n")), HasSubstr("more than 500 parts"));
}

}  // namespace
}  // namespace tilert::frontend
