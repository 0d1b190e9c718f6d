#include "formats/cells/name_lists.h"

#include <algorithm>

#include "io/text_lines.h"

namespace batchmill::cells {
namespace {

constexpr size_t kMostNameColumns = 3;

// Without spaces at its ends, and with plain ones for those that do not break.
std::string tidied(std::string text) {
  for (size_t at = 0; (at = text.find("\xC2\xA0", at)) != std::string::npos;) {
    text.replace(at, 2, " ");
  }
  text.erase(text.find_last_not_of(' ') + 1);
  return text.erase(0, text.find_first_not_of(' '));
}

// Without the empty ones at the end.
std::vector<std::string> cells_of(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == separator && !quoted) {
      cells.emplace_back();
    } else if (line[i] != '"' ||
               (!quoted && cells.back().find_last_not_of(' ') != std::string::npos)) {
      cells.back() += line[i];
    } else if (quoted && line.substr(i).starts_with("\"\"")) {
      cells.back() += line[i++];
    } else {
      quoted = !quoted;
    }
  }
  for (std::string& cell : cells) cell = tidied(std::move(cell));
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

// A tab, unless there is none and each line has one of the others that spreadsheets use.
char separator_of(const std::vector<std::string>& lines) {
  const auto has = [](char letter) {
    return [letter](const std::string& line) { return line.find(letter) != std::string::npos; };
  };
  if (std::ranges::any_of(lines, has('\t'))) return '\t';
  return std::ranges::all_of(lines, has(';'))   ? ';'
         : std::ranges::all_of(lines, has(',')) ? ','
                                                : '\t';
}

}  // namespace

std::vector<std::vector<std::string>> read_name_columns(const ByteSource& file,
                                                        int64_t most_lines) {
  std::vector<std::string> lines;
  TextLines text(file);
  while (const auto line = text.next()) {
    if (std::ssize(lines) == most_lines) break;
    if (line->find('\0') != std::string_view::npos) {
      fail<Damage>("line {} holds a zero byte; save the file as UTF-8 text", text.number());
    }
    if (line->find_first_not_of(" \t,;\"") != std::string_view::npos) lines.emplace_back(*line);
  }
  const char separator = separator_of(lines);
  std::vector<std::vector<std::string>> columns(1);
  for (size_t row = 0; row < lines.size(); ++row) {
    std::vector<std::string> cells = cells_of(lines[row], separator);
    cells.resize(std::clamp(cells.size(), columns.size(), kMostNameColumns));
    if (cells.size() > columns.size()) columns.resize(cells.size(), std::vector<std::string>(row));
    for (size_t i = 0; i < cells.size(); ++i) columns[i].push_back(std::move(cells[i]));
  }
  // A sheet whose table does not start in its first column.
  const auto is_empty = [](const std::string& cell) { return cell.empty(); };
  while (columns.size() > 1 && std::ranges::all_of(columns[0], is_empty)) {
    columns.erase(columns.begin());
  }
  return columns;
}

}  // namespace batchmill::cells
