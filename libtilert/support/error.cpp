#include "support/error.h"

#include <algorithm>
#include <filesystem>

namespace tilert {
namespace {

std::string_view line_of(std::string_view text, int line) {
  for (; line > 1; --line) {
    const size_t end = text.find_first_of("\r\n");
    if (end == std::string_view::npos) return {};
    text.remove_prefix(end + (text.substr(end, 2) == "\r\n" ? 2 : 1));
  }
  return text.substr(0, text.find_first_of("\r\n"));
}

/// Blanks as wide as what precedes `column`: tabs stay tabs, and a UTF-8 sequence is one character.
std::string indent_to(std::string_view line, int column) {
  std::string indent;
  for (const char byte : line) {
    if (std::ssize(indent) + 1 >= column) break;
    if ((byte & 0xC0) != 0x80) indent += byte == '\t' ? '\t' : ' ';
  }
  return indent;
}

}  // namespace

Error::Error(ErrorCode code, std::string message, Location location)
    : code_(code), message_(std::move(message)), location_(std::move(location)) {}

Error& Error::locate(const Location& location) {
  if (!location_) location_ = location;
  return *this;
}

std::string Error::render() const {
  std::string text = format("{}error: {}", location_ ? location_.to_string() + ": " : "", message_);
  constexpr size_t kLongestQuote = 400;
  const std::string_view line = location_ ? line_of(location_.file->text, location_.line) : "";
  // A NUL, as in a file saved as UTF-16, would end the message for a C caller.
  if (!line.empty() && line.size() <= kLongestQuote && line.find('\0') == std::string_view::npos)
    text += format("\n{}\n{}^", line, indent_to(line, location_.column));
  for (const std::string& note : notes_) text += "\nnote: " + note;
  return text;
}

void bug(std::string_view what, std::source_location where) {
  const std::string file = std::filesystem::path(where.file_name()).filename();
  fail(ErrorCode::Internal, "a bug in tilert ({}:{}): {}", file, where.line(), what);
}

}  // namespace tilert
