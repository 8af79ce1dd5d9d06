#pragma once

// A parameter given as `relu` means what `'relu'` does, unless the kernel's module has something of that name. So
// stores key both by the bare word, and a compile that could tell them apart says so in its manifest.

#include <string>
#include <string_view>

namespace tilert {

/// Whether Python would take it for a name.
inline bool is_word(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr std::string_view kInWords = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";
  return !text.empty() && kDigits.find(text.front()) == std::string_view::npos &&
         text.find_first_not_of(kInWords) == std::string_view::npos && text != "True" && text != "False" &&
         text != "None";
}

/// A word loses its quotes, and anything else stays as it is.
inline std::string without_quotes(const std::string& spelling) {
  const bool is_quoted = spelling.size() > 2 && spelling.front() == spelling.back() &&
                         (spelling.front() == '"' || spelling.front() == '\'');
  if (!is_quoted) return spelling;
  const std::string inner = spelling.substr(1, spelling.size() - 2);
  return is_word(inner) ? inner : spelling;
}

/// Among a manifest's answers, the one that holds how a parameter was spelt.
inline std::string spelling_question(const std::string& parameter) { return "spelling of " + parameter; }

}  // namespace tilert
