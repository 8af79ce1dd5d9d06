#include "cli/picture.h"

#include <algorithm>
#include <array>

#include "cli/output.h"
#include "support/text.h"

namespace tilert::cli {
namespace {

using Mark = Picture::Mark;

std::string_view sign_of(Mark mark) { return mark == Mark::None ? "" : (mark == Mark::Touched ? "*" : "!"); }

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) result += letter == '<' ? "&lt;" : (letter == '&' ? "&amp;" : std::string{letter});
  return result;
}

/// Steps of four go round the hues, since a quad of lanes shares a row and 16 bytes fill four banks.
std::string fill_of(int64_t colour) {
  constexpr std::array<std::array<int, 3>, 8> kHues{{{244, 150, 150},
                                                     {248, 190, 120},
                                                     {238, 224, 110},
                                                     {160, 216, 130},
                                                     {120, 214, 200},
                                                     {135, 185, 245},
                                                     {185, 160, 240},
                                                     {236, 160, 216}}};
  if (colour < 0) return "#eeeeee";
  const auto paler = [&](int64_t value) { return format("{:02x}", value + (255 - value) * (colour % 4) / 5); };
  return "#" + join(kHues.at(colour / 4), "", paler);
}

}  // namespace

std::string to_text(const Picture& picture) {
  std::vector<std::vector<std::string>> table{{""}};
  for (const int64_t column : picture.columns) table[0].push_back(std::to_string(column));
  for (size_t row = 0; row < picture.rows.size(); ++row) {
    table.push_back({std::to_string(picture.rows[row])});
    for (const Picture::Cell& cell : picture.cells[row])
      table.back().push_back(format("{}{}", cell.text, sign_of(cell.mark)));
  }
  return format("{}\n\n{}{}", join(picture.heading, "\n"), tabulate(table),
                picture.footing.empty() ? "" : "\n" + join(picture.footing, "\n") + "\n");
}

std::string to_svg(const Picture& picture) {
  constexpr int64_t kLetter = 8;
  constexpr int64_t kLine = 20;
  constexpr int64_t kMargin = 12;
  int64_t letters = 3;
  for (const auto& row : picture.cells) {
    for (const Picture::Cell& cell : row) letters = std::max(letters, std::ssize(cell.text) + 1);
  }
  const int64_t cell_width = letters * kLetter + 4;
  const int64_t left = kMargin + 5 * kLetter;
  int64_t width = left + cell_width * std::ssize(picture.columns);
  int64_t y = kMargin;
  std::string body;
  std::string outlines;
  const auto text = [&](int64_t x, const char* anchor, std::string_view words) {
    body += format("<text x=\"{}\" y=\"{}\" text-anchor=\"{}\">{}</text>\n", x, y + kLine - 6, anchor, escaped(words));
  };
  const auto paragraph = [&](const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      text(kMargin, "start", line);
      width = std::max(width, kMargin + kLetter * std::ssize(line));
      y += kLine;
    }
  };

  paragraph(picture.heading);
  y += kLine / 2;
  for (int64_t column = 0; column < std::ssize(picture.columns); ++column)
    text(left + column * cell_width + cell_width / 2, "middle", std::to_string(picture.columns[column]));
  for (size_t row = 0; row < picture.rows.size(); ++row) {
    y += kLine;
    text(left - kLetter, "end", std::to_string(picture.rows[row]));
    int64_t x = left;
    for (const Picture::Cell& cell : picture.cells[row]) {
      const std::string box = format(R"(<rect x="{}" y="{}" width="{}" height="{}")", x, y, cell_width, kLine);
      body += format("{} fill=\"{}\" stroke=\"white\"/>\n", box, fill_of(cell.colour));
      text(x + cell_width / 2, "middle", format("{}{}", cell.text, sign_of(cell.mark)));
      if (cell.mark != Mark::None) {
        outlines += format("{} fill=\"none\" stroke=\"{}\" stroke-width=\"2\"/>\n", box,
                           cell.mark == Mark::Touched ? "black" : "#c00000");
      }
      x += cell_width;
    }
  }
  y += kLine + kLine / 2;
  paragraph(picture.footing);
  return format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" "
      "font-family=\"monospace\" font-size=\"13\" xml:space=\"preserve\">\n"
      "<rect width=\"{0}\" height=\"{1}\" fill=\"white\"/>\n{2}{3}</svg>\n",
      width + kMargin, y + kMargin, body, outlines);
}

}  // namespace tilert::cli
