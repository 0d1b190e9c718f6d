#include "formats/cells/loom_text.h"

#include <algorithm>
#include <pugixml.hpp>

#include "dataset/base_columns.h"

namespace batchmill::cells {
namespace {

// Returns the new size, which is never larger. A lone ampersand stays.
int64_t unescape(char* text, int64_t size) {
  const std::string_view stored(text, size);
  if (stored.find('&') == std::string_view::npos) return size;
  // Writers leave "<" as it is.
  std::string element = "<t>";
  for (const char c : stored)
    element += c == '<' ? std::string_view("&lt;") : std::string_view(&c, 1);
  element += "</t>";
  pugi::xml_document document;
  const unsigned flags = pugi::parse_escapes | pugi::parse_ws_pcdata;
  if (!document.load_buffer(element.data(), element.size(), flags, pugi::encoding_utf8))
    return size;
  const std::string_view plain = document.child_value("t");
  return std::ssize(plain) > size ? size : std::ranges::copy(plain, text).out - text;
}

class UnescapedColumn final : public ForwardingColumn {
 public:
  using ForwardingColumn::ForwardingColumn;

  void read(std::span<const Run> runs, const Target& target, ReadJob& job) const override {
    Target own = target;
    ++own.nesting;
    base().read(runs, own, job);
    job.add_finishing(target.nesting,
                      [rows = target.rows, all = std::vector(runs.begin(), runs.end())](Scratch&) {
                        for (const Run& run : all) {
                          for (int64_t slot = run.slot; slot < run.slot + run.count; ++slot) {
                            int64_t& size = rows.sizes()[slot];
                            if (size > 0)
                              size = unescape(reinterpret_cast<char*>(rows.at(slot)), size);
                          }
                        }
                      });
  }

  Identity identity() const override { return Identity::of("unescaped", base()); }
};

}  // namespace

ColumnPtr unescaped(ColumnPtr column) {
  Field field = column->field();
  if (field.kind != Kind::String || !field.fixed_length || !field.shape.empty()) return column;
  return std::make_shared<UnescapedColumn>(std::move(field), std::move(column));
}

}  // namespace batchmill::cells
