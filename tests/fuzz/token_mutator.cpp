// Changes text by whole tokens and lines. Changing bytes alone would seldom get past a parser.

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "fuzz/fuzz.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace {

using Pieces = std::vector<std::string_view>;

constexpr std::array kNumbers = {
    "0",  "1",  "2",   "3",    "5",    "7",    "8",     "16",         "24",         "31",
    "32", "33", "48",  "64",   "96",   "100",  "128",   "256",        "384",        "1024",
    "-1", "-8", "0.5", "1e39", "True", "None", "65536", "2147483647", "2147483648", "9223372036854775807"};
constexpr std::array kTypes = {"bool",    "int4",    "int8",          "uint8",         "int16",
                               "int32",   "uint32",  "int64",         "float16",       "bfloat16",
                               "float32", "float64", "float8_e4m3fn", "float4_e2m1fn", "float32x2"};
constexpr std::array kOperators = {"+", "-", "*", "/", "//", "%", "<<", ">>", "&", "|", "^", "**", "<", ">", "=="};

bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }
bool is_number(std::string_view token) { return std::isdigit(static_cast<unsigned char>(token[0])) != 0; }
bool is_among(const auto& texts, std::string_view token) { return std::ranges::find(texts, token) != texts.end(); }

/// `text` in pieces, each ending where `ends(last, next)` holds of two characters.
Pieces split(std::string_view text, auto ends) {
  Pieces pieces;
  for (size_t start = 0, end = 1; end <= text.size(); ++end) {
    if (end < text.size() && !ends(text[end - 1], text[end])) continue;
    pieces.push_back(text.substr(start, end - start));
    start = end;
  }
  return pieces;
}

Pieces tokens_of(std::string_view text) {
  return split(text, [](char last, char next) { return !is_in_word(last) || !is_in_word(next); });
}

Pieces lines_of(std::string_view text) {
  return split(text, [](char last, char /*next*/) { return last == '\n'; });
}

size_t write(const Pieces& pieces, uint8_t* data, size_t most) {
  std::string text;
  for (const std::string_view piece : pieces) text += piece;
  return text.copy(reinterpret_cast<char*>(data), most);
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  size_t below(size_t bound) { return random_() % bound; }

  Pieces with_changed_token(std::string_view text) {
    Pieces tokens = tokens_of(text);
    const bool may_change_names = below(2) == 0;
    for (int tries = 0; tries < 100; ++tries) {
      const size_t at = below(tokens.size());
      std::string_view& token = tokens[at];
      if (is_number(token)) {
        token = pick(kNumbers);
      } else if (is_among(kTypes, token)) {
        token = pick(kTypes);
      } else if (is_among(kOperators, token)) {
        token = pick(kOperators);
      } else if (may_change_names && is_in_word(token[0])) {
        token = below(4) == 0 ? pick(kNumbers) : word_after(at > 0 ? tokens[at - 1] : "", tokens).value_or(token);
      } else {
        continue;
      }
      break;
    }
    return tokens;
  }

  Pieces with_changed_line(std::string_view text) {
    Pieces lines = lines_of(text);
    const auto line = lines.begin() + below(lines.size());
    const auto other = lines.begin() + below(lines.size());
    switch (below(3)) {
      case 0: lines.erase(line); break;
      case 1: std::iter_swap(line, other); break;
      default: lines.insert(line, *other);
    }
    return lines;
  }

  /// It brings names and arguments together that no one input has.
  Pieces with_attribute_of(std::string_view donor, std::string_view text) {
    Pieces tokens = tokens_of(text);
    for (int tries = 0; tokens.size() > 1 && tries < 100; ++tries) {
      const size_t at = 1 + below(tokens.size() - 1);
      if (tokens[at - 1] != ".") continue;
      tokens[at] = word_after(".", tokens_of(donor)).value_or(tokens[at]);
      break;
    }
    return tokens;
  }

 private:
  std::string_view pick(const auto& texts) { return texts[below(texts.size())]; }

  /// One of the words that follow `before`, so that an attribute gives way to an attribute.
  std::optional<std::string_view> word_after(std::string_view before, const Pieces& tokens) {
    for (int tries = 0; tokens.size() > 1 && tries < 100; ++tries) {
      const size_t at = 1 + below(tokens.size() - 1);
      if (is_in_word(tokens[at][0]) && tokens[at - 1] == before) return tokens[at];
    }
    return std::nullopt;
  }

  std::mt19937 random_;
};

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  Mutator mutator(seed);
  const size_t choice = mutator.below(10);
  if (size == 0 || choice == 0) return LLVMFuzzerMutate(data, size, most);

  const std::string_view text = tilert::fuzz::as_text(data, size);
  return write(choice < 4 ? mutator.with_changed_line(text) : mutator.with_changed_token(text), data, most);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* donor, size_t donor_size,
                                            uint8_t* out, size_t most, unsigned seed) {
  using tilert::fuzz::as_text;
  return write(Mutator(seed).with_attribute_of(as_text(donor, donor_size), as_text(data, size)), out, most);
}
