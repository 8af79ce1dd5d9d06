#include "golden.h"

#include <fstream>
#include <iterator>
#include <sstream>
#include <stdexcept>

namespace tilert::golden {
namespace {

enum Column : uint8_t { File, Id, Name, Operand, Rows, Columns, Bits, Entries, Copies, Linear, Source, Note };

std::ifstream open(std::string_view file) {
  return std::ifstream(std::string(TILERT_SOURCE_DIR "/../shared/layouts/").append(file));
}

std::vector<std::string> split_at_tabs(const std::string& line) {
  std::vector<std::string> cells;
  std::istringstream stream(line);
  for (std::string cell; std::getline(stream, cell, '\t');) cells.push_back(cell);
  return cells;
}

std::vector<std::vector<int64_t>> read_entries(std::string_view file, const std::string& id) {
  std::vector<std::vector<int64_t>> entries;
  std::ifstream lines = open(file);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(id + '\t')) continue;
    std::istringstream numbers(line.substr(id.size()));
    entries.emplace_back(std::istream_iterator<int64_t>(numbers), std::istream_iterator<int64_t>());
  }
  return entries;
}

Table read_table(const std::vector<std::string>& cells) {
  return {std::stoll(cells.at(Rows)),
          std::stoll(cells.at(Columns)),
          std::stoll(cells.at(Bits)),
          cells.at(Note),
          read_entries(cells.at(File), cells.at(Id)),
          cells.at(Name)};
}

}  // namespace

bool available() { return open("index.tsv").good(); }

std::vector<std::pair<std::string, std::string>> tables_in(std::string_view file) {
  std::vector<std::pair<std::string, std::string>> found;
  std::ifstream index = open("index.tsv");
  for (std::string line; std::getline(index, line);) {
    const std::vector<std::string> cells = split_at_tabs(line);
    if (cells.at(File) == file) found.emplace_back(cells.at(Name), cells.at(Operand));
  }
  return found;
}

std::vector<Table> all_tables(std::string_view file) {
  std::vector<Table> found;
  std::ifstream index = open("index.tsv");
  for (std::string line; std::getline(index, line);) {
    const std::vector<std::string> cells = split_at_tabs(line);
    if (cells.at(File) == file) found.push_back(read_table(cells));
  }
  return found;
}

Table table(std::string_view file, std::string_view name, std::string_view operand) {
  std::ifstream index = open("index.tsv");
  for (std::string line; std::getline(index, line);) {
    const std::vector<std::string> cells = split_at_tabs(line);
    if (cells.at(File) != file || cells.at(Name) != name || cells.at(Operand) != operand) continue;
    Table found = read_table(cells);
    if (found.entries.size() == std::stoull(cells.at(Entries))) return found;
  }
  throw std::runtime_error(std::string("no whole golden table for ").append(name).append(" ").append(operand));
}

}  // namespace tilert::golden
