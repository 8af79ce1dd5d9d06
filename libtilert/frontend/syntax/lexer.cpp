#include "frontend/syntax/lexer.h"

#include <algorithm>
#include <array>
#include <bit>

#include "frontend/limits.h"
#include "support/error.h"
#include "support/source_file.h"

namespace tilert::frontend {
namespace {

using Kind = Token::Kind;

constexpr auto kKeywords = std::to_array<std::string_view>(
    {"False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
     "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
     "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
     "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"});

/// Longest first.
constexpr auto kLongSymbols =
    std::to_array<std::string_view>({"**=", "//=", ">>=", "<<=", "...", "**", "//", ">>", "<<", "<=", ">=", "==",
                                     "!=",  "->",  ":=",  "+=",  "-=",  "*=", "/=", "%=", "&=", "|=", "^=", "@="});
constexpr std::string_view kShortSymbols = "()[]{},:;.+-*/%&|^~<>=@";
constexpr std::string_view kOpeners = "([{";
constexpr std::string_view kClosers = ")]}";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_ascii(char c) { return (c & 0x80) == 0; }
bool is_continuation_byte(char c) { return (c & 0xC0) == 0x80; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || !is_ascii(c); }
char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

bool is_string_prefix(std::string_view word) {
  if (word.size() > 2) return false;
  std::string prefix(word);
  std::ranges::transform(prefix, prefix.begin(), lower);
  std::ranges::sort(prefix);
  return prefix == "r" || prefix == "b" || prefix == "f" || prefix == "u" || prefix == "br" || prefix == "fr";
}

/// The spaces, quotes, dashes and signs that pasting from a document brings in, and the full-width forms of ASCII.
/// All else beyond ASCII may be in a name.
bool is_punctuation(uint32_t code) {
  if (code < 0xC0) return code != 0xAA && code != 0xB5 && code != 0xB7 && code != 0xBA;
  const auto within = [&](uint32_t first, uint32_t last) { return code >= first && code <= last; };
  return code == 0xD7 || code == 0xF7 || code == 0xFEFF || within(0x2000, 0x206F) || within(0x2190, 0x2BFF) ||
         within(0x3000, 0x3004) || within(0xFF01, 0xFF5E);
}

class Lexer {
 public:
  Lexer(std::string_view text, Location start, bool has_lines)
      : rest_(text), here_(std::move(start)), has_lines_(has_lines) {}

  std::vector<Token> run() {
    while (!rest_.empty()) {
      if (at_line_start_ && has_lines_) {
        start_line();
      } else {
        scan();
      }
    }
    if (!brackets_.empty())
      throw compile_error(place(brackets_.back()), "'{}' was never closed", brackets_.back().text)
          .note("add its closing bracket where the expression ends");
    if (has_lines_ && !at_line_start_) push(Kind::Newline, 0);
    for (; indents_.size() > 1; indents_.pop_back()) push(Kind::Dedent, 0);
    push(Kind::End, 0);
    return std::move(tokens_);
  }

 private:
  /// Measured with tabs 8 wide and 1 wide. Unless both agree on the order of two lines, it depends on the editor.
  struct Indent {
    int wide = 0;
    int narrow = 0;
  };

  char peek(size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }
  size_t line_end_at(size_t ahead) const {
    if (peek(ahead) == '\r') return peek(ahead + 1) == '\n' ? 2 : 1;
    return peek(ahead) == '\n' ? 1 : 0;
  }
  Location place(const Token& token) const { return {here_.file, token.line, token.column}; }
  Location place(size_t ahead) const { return location_after(here_, rest_.substr(0, ahead)); }

  void skip(size_t bytes) {
    here_ = location_after(std::move(here_), rest_.substr(0, bytes));
    rest_.remove_prefix(bytes);
  }
  void skip_comment() { skip(std::min(rest_.find_first_of("\r\n"), rest_.size())); }
  void count_tokens(size_t more) {
    token_count_ += more;
    if (token_count_ > limits::kTokens)
      throw compile_error(here_, "this source has more than {} tokens", limits::kTokens);
  }
  void push(Kind kind, size_t bytes) {
    count_tokens(1);
    tokens_.push_back({kind, rest_.substr(0, bytes), here_.line, here_.column});
    skip(bytes);
  }

  Indent take_indent() {
    Indent indent;
    size_t length = 0;
    for (; peek(length) == ' ' || peek(length) == '\t' || peek(length) == '\f'; ++length) {
      const int wide = peek(length) == '\t' ? (indent.wide / 8 + 1) * 8 : indent.wide + 1;
      indent = peek(length) == '\f' ? Indent{} : Indent{wide, indent.narrow + 1};
    }
    skip(length);
    return indent;
  }

  void start_line() {
    Indent indent = take_indent();
    // Of lines that are joined before any token, the first that is indented counts.
    while (peek() == '\\') {
      join_lines();
      const Indent next = take_indent();
      if (indent.wide == 0) indent = next;
    }
    if (peek() == '#') skip_comment();
    if (rest_.empty() || line_end_at(0) > 0) return skip(line_end_at(0));
    change_indent(indent);
    at_line_start_ = false;
  }

  void change_indent(Indent indent) {
    bool consistent = indent.narrow > indents_.back().narrow;
    if (indent.wide > indents_.back().wide) {
      if (indents_.size() > limits::kNesting)
        throw compile_error(here_, "blocks are nested more than {} deep", limits::kNesting);
      indents_.push_back(indent);
      push(Kind::Indent, 0);
    } else {
      for (; indent.wide < indents_.back().wide; indents_.pop_back()) push(Kind::Dedent, 0);
      if (indent.wide != indents_.back().wide)
        throw compile_error(here_, "this line's indentation matches no enclosing block");
      consistent = indent.narrow == indents_.back().narrow;
    }
    if (!consistent)
      throw compile_error(here_, "the indentation mixes tabs and spaces")
          .note("indent the whole block with one of them");
  }

  void scan() {
    const char c = peek();
    if (c == ' ' || c == '\t' || c == '\f') return skip(1);
    if (c == '#') return skip_comment();
    if (c == '\\') return join_lines();
    if (line_end_at(0) > 0) return end_line();
    if (c == '"' || c == '\'') return scan_string(0);
    if (is_digit(c) || (c == '.' && is_digit(peek(1)))) return scan_number();
    if (is_letter(c)) return scan_word();
    scan_symbol();
  }

  void join_lines() {
    if (line_end_at(1) == 0) throw compile_error(here_, "a backslash that continues a line must be its last character");
    skip(1 + line_end_at(1));
  }

  void end_line() {
    if (!brackets_.empty() || !has_lines_) return skip(line_end_at(0));
    push(Kind::Newline, line_end_at(0));
    at_line_start_ = true;
  }

  void scan_word() {
    size_t length = 0;
    while (is_letter(peek(length)) || is_digit(peek(length))) length += is_ascii(peek(length)) ? 1 : letter_at(length);
    const bool quote_follows = peek(length) == '"' || peek(length) == '\'';
    if (quote_follows && is_string_prefix(rest_.substr(0, length))) return scan_string(length);
    if (length > limits::kNameBytes)
      throw compile_error(here_, "this name is longer than {} bytes", limits::kNameBytes);
    push(Kind::Name, length);
  }

  struct Character {
    uint32_t code;
    size_t bytes;
  };

  /// The non-ASCII character that starts there.
  Character character_at(size_t ahead) const {
    const auto lead = static_cast<uint8_t>(peek(ahead));
    const auto length = static_cast<size_t>(std::countl_one(lead));
    uint32_t code = lead & (0xFFU >> length);
    bool valid = length >= 2 && length <= 4;
    for (size_t i = 1; valid && i < length; ++i) {
      valid = is_continuation_byte(peek(ahead + i));
      code = code << 6U | (static_cast<uint8_t>(peek(ahead + i)) & 0x3FU);
    }
    if (!valid) throw compile_error(place(ahead), "this text is not UTF-8").note("save the file as UTF-8");
    return {code, length};
  }

  /// The bytes of the non-ASCII letter that starts there.
  size_t letter_at(size_t ahead) const {
    const auto [code, bytes] = character_at(ahead);
    if (is_punctuation(code))
      throw compile_error(place(ahead), "invalid character '{}' (U+{:04X})", rest_.substr(ahead, bytes), code);
    return bytes;
  }

  void scan_string(size_t prefix) {
    const char quote = peek(prefix);
    const bool triple = peek(prefix + 1) == quote && peek(prefix + 2) == quote;
    const std::string_view delimiter = rest_.substr(prefix, triple ? 3 : 1);
    size_t length = prefix + delimiter.size();
    while (length < rest_.size() && (triple || line_end_at(length) == 0)) {
      if (rest_.substr(length).starts_with(delimiter)) {
        // The fields of an f-string become tokens only later.
        if (rest_.substr(0, prefix).find_first_of("fF") != std::string_view::npos) count_tokens(length);
        return push(Kind::String, length + delimiter.size());
      }
      if (peek(length) == '\\') ++length;
      length += is_ascii(peek(length)) ? std::max<size_t>(1, line_end_at(length)) : character_at(length).bytes;
    }
    throw compile_error(here_, "this string is never closed");
  }

  /// Where a run of `digits` ends. A single underscore may come before each.
  size_t past(std::string_view digits, size_t at) const {
    const auto is_one = [&](size_t ahead) { return digits.find(lower(peek(ahead))) != std::string_view::npos; };
    while (is_one(at) || (peek(at) == '_' && is_one(at + 1))) ++at;
    return at;
  }

  size_t decimal_length() const {
    constexpr std::string_view kDigits = "0123456789";
    const size_t whole = past(kDigits, 0);
    size_t length = whole;
    if (peek(length) == '.') length = is_digit(peek(length + 1)) ? past(kDigits, length + 1) : length + 1;
    const size_t exponent = length + (peek(length + 1) == '+' || peek(length + 1) == '-' ? 2 : 1);
    if (lower(peek(length)) == 'e' && is_digit(peek(exponent))) length = past(kDigits, exponent);
    if (lower(peek(length)) == 'j') return length + 1;
    if (length == whole && peek() == '0' && past("0", 0) != whole)
      throw compile_error(here_, "a decimal integer cannot start with 0").note("octal numbers start with 0o");
    return length;
  }

  void scan_number() {
    const char base = peek() == '0' ? lower(peek(1)) : '\0';
    const size_t radix = base == 'x' ? 16 : base == 'o' ? 8 : base == 'b' ? 2 : 10;
    const size_t length = radix == 10 ? decimal_length() : past(std::string_view("0123456789abcdef", radix), 2);
    size_t end = length;
    while (is_ascii(peek(end)) && (is_letter(peek(end)) || is_digit(peek(end)))) ++end;
    // Python still takes `1if x else 2`.
    if ((radix != 10 && length == 2) || (end > length && !is_keyword(rest_.substr(length, end - length))))
      throw compile_error(here_, "invalid number '{}'", rest_.substr(0, end));
    push(Kind::Number, length);
  }

  void scan_symbol() {
    const char c = peek();
    if (c != '!' && kShortSymbols.find(c) == std::string_view::npos) throw invalid_character();
    if (kOpeners.find(c) != std::string_view::npos) return open_bracket();
    if (kClosers.find(c) != std::string_view::npos) return close_bracket();
    for (const std::string_view symbol : kLongSymbols) {
      if (symbol[0] == c && rest_.starts_with(symbol)) return push(Kind::Symbol, symbol.size());
    }
    if (c == '!') throw invalid_character();
    push(Kind::Symbol, 1);
  }

  Error invalid_character() const {
    if (peek() >= ' ') return compile_error(here_, "invalid character '{}'", peek());
    return compile_error(here_, "invalid control character U+{:04X}", int{peek()}).note("save the file as UTF-8 text");
  }

  void open_bracket() {
    if (brackets_.size() >= limits::kNesting)
      throw compile_error(here_, "brackets are nested more than {} deep", limits::kNesting);
    push(Kind::Symbol, 1);
    brackets_.push_back(tokens_.back());
  }

  void close_bracket() {
    if (brackets_.empty()) throw compile_error(here_, "'{}' closes nothing", peek());
    const Token opener = brackets_.back();
    if (kOpeners.find(opener.text[0]) != kClosers.find(peek()))
      throw compile_error(here_, "'{}' does not match the '{}' on line {}", peek(), opener.text, opener.line);
    brackets_.pop_back();
    push(Kind::Symbol, 1);
  }

  std::string_view rest_;
  Location here_;
  bool has_lines_;
  bool at_line_start_ = true;
  std::vector<Indent> indents_{Indent{}};
  std::vector<Token> brackets_;
  std::vector<Token> tokens_;
  size_t token_count_ = 0;
};

}  // namespace

std::vector<Token> tokenize(const std::shared_ptr<const SourceFile>& file) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const Location start{file, 1, 1};
  std::string_view text = file->text;
  check_source_size(text, start);
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return Lexer(text, start, true).run();
}

std::vector<Token> tokenize_expression(std::string_view text, const Location& start) {
  check_source_size(text, start);
  return Lexer(text, start, false).run();
}

Location location_after(Location start, std::string_view text) {
  char previous = '\0';
  for (const char c : text) {
    if (c == '\r' || (c == '\n' && previous != '\r')) {
      ++start.line;
      start.column = 1;
    } else if (c != '\n' && !is_continuation_byte(c)) {
      ++start.column;
    }
    previous = c;
  }
  return start;
}

bool is_keyword(std::string_view name) { return std::ranges::binary_search(kKeywords, name); }

}  // namespace tilert::frontend
