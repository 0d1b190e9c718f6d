#include "field_flags.h"

#include <charconv>

#include "command.h"

namespace batchmill::cli {
namespace {

// Empty pieces are kept, since they are the defaults of a slice.
std::vector<std::string> pieces(const std::string& text, char separator) {
  std::vector<std::string> all(1);
  for (const char letter : text) {
    if (letter == separator) {
      all.emplace_back();
    } else {
      all.back() += letter;
    }
  }
  return all;
}

std::optional<int64_t> whole_number(std::string_view text) {
  int64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

[[noreturn]] void refuse_ragged(const std::string& word) {
  fail<UsageError>(
      "expected NAME:values=PATH,offsets=PATH for --ragged, with starts, ends or lengths in place "
      "of offsets, or else NAME:padded=PATH,lengths=PATH; found '{}'",
      word);
}

std::pair<std::string, RaggedParts> ragged_field(const std::string& word) {
  using Form = RaggedParts::Form;
  const size_t colon = word.rfind(':', word.find('='));
  if (colon == 0 || colon == std::string::npos) refuse_ragged(word);
  const std::string name = word.substr(0, colon);
  std::map<std::string, std::string> paths;
  for (const std::string& part : pieces(word.substr(colon + 1), ',')) {
    const size_t equals = part.find('=');
    if (equals == std::string::npos || equals + 1 == part.size() ||
        !paths.emplace(part.substr(0, equals), part.substr(equals + 1)).second) {
      refuse_ragged(word);
    }
  }
  if (!paths.contains("padded")) paths.emplace("values", name);
  if (paths.size() != 2) refuse_ragged(word);
  if (paths.contains("padded")) {
    if (!paths.contains("lengths")) refuse_ragged(word);
    return {name, {paths["padded"], paths["lengths"], Form::Padded}};
  }
  const std::map<std::string, Form> forms{{"offsets", Form::Offsets},
                                          {"starts", Form::Starts},
                                          {"ends", Form::Ends},
                                          {"lengths", Form::Lengths}};
  for (const auto& [key, form] : forms) {
    if (paths.contains(key)) return {name, {paths["values"], paths[key], form}};
  }
  refuse_ragged(word);
}

[[noreturn]] void refuse_slices(const std::string& word) {
  fail<UsageError>(
      "expected a field and an index or start:stop:step for each axis, such as image=8:24,::2,0, "
      "for --slices; found '{}'",
      word);
}

AxisSlice axis_slice(const std::string& axis, const std::string& word) {
  std::vector<std::optional<int64_t>> bounds;
  for (std::string text : pieces(axis, ':')) {
    text.erase(0, text.find_first_not_of(' '));
    if (!bounds.emplace_back(whole_number(text)) && !text.empty()) refuse_slices(word);
  }
  const std::optional<int64_t> first = bounds[0];
  if (bounds.size() == 1 && first) return *first;
  if (bounds.size() == 1 || bounds.size() > 3) refuse_slices(word);
  bounds.resize(3);
  return Slice{first, bounds[1], bounds[2].value_or(1)};
}

std::pair<std::string, std::vector<AxisSlice>> sliced_field(const std::string& word) {
  const size_t equals = word.rfind('=');
  if (equals == 0 || equals == std::string::npos) refuse_slices(word);
  return {word.substr(0, equals), mapped(pieces(word.substr(equals + 1), ','),
                                         [&](const auto& axis) { return axis_slice(axis, word); })};
}

std::pair<std::string, RowAxis> field_axis(const std::string& word) {
  const size_t equals = word.rfind('=');
  const std::string name = equals == std::string::npos ? "" : word.substr(0, equals);
  const std::string text = word.substr(equals + 1);
  if (text == "none" || text == "None") return {name, std::nullopt};
  if (const std::optional<int64_t> axis = whole_number(text)) return {name, *axis};
  fail<UsageError>("expected a number, none, or FIELD= and either for --row-axis; found '{}'",
                   word);
}

template <class T>
std::map<std::string, T> by_field(std::string_view flag, const std::vector<std::string>& words,
                                  std::pair<std::string, T> (*parse)(const std::string&)) {
  std::map<std::string, T> fields;
  for (const std::string& word : words) {
    const auto [entry, is_new] = fields.insert(parse(word));
    if (!is_new) fail<UsageError>("expected {} once for '{}', found it twice", flag, entry->first);
  }
  return fields;
}

}  // namespace

std::map<std::string, RaggedParts> parse_ragged(const std::vector<std::string>& words) {
  return by_field("--ragged", words, ragged_field);
}

std::map<std::string, std::vector<AxisSlice>> parse_slices(const std::vector<std::string>& words) {
  return by_field("--slices", words, sliced_field);
}

EpisodeEdges parse_episodes(const std::string& word) {
  using Form = EpisodeEdges::Form;
  const size_t equals = word.find('=');
  if (equals == std::string::npos || equals + 1 == word.size()) {
    fail<UsageError>("expected ends, starts, ids or done, and =PATH, for --episodes; found '{}'",
                     word);
  }
  const auto form = choice<Form>(
      "--episodes", word.substr(0, equals),
      {{"ends", Form::Ends}, {"starts", Form::Starts}, {"ids", Form::Ids}, {"done", Form::Done}});
  const std::string paths = word.substr(equals + 1);
  return {form, form == Form::Done ? pieces(paths, ',') : std::vector{paths}};
}

std::map<std::string, RowAxis> parse_row_axes(const std::vector<std::string>& words) {
  return by_field("--row-axis", words, field_axis);
}

}  // namespace batchmill::cli
