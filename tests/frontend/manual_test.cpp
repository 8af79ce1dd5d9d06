#include "tracing.h"

namespace tilert::test {
namespace {

TEST(Manual, EachExampleCompilesOrGivesTheErrorShownBelowIt) {
  const std::string manual = read_file(TILERT_SOURCE_DIR "/docs/language.md") +
                             read_file(TILERT_SOURCE_DIR "/docs/threads.md") +
                             read_file(TILERT_SOURCE_DIR "/docs/intrinsics.md");
  const std::string opening = "```python\n";
  ASSERT_THAT(manual, HasSubstr(opening));
  for (size_t at = 0; (at = manual.find(opening, at)) != std::string::npos;) {
    at += opening.size();
    const size_t end = manual.find("```\n", at);
    const std::string example = manual.substr(at, end - at);
    const std::string result = outcome(source_of(example));
    const bool shows_error = manual.substr(end).starts_with("```\n\n```text\n");
    const bool is_as_shown = manual.substr(end).starts_with("```\n\n```text\n" + result + "\n```");
    EXPECT_TRUE(shows_error ? is_as_shown : result.starts_with("program")) << example << result;
  }
}

}  // namespace
}  // namespace tilert::test
