#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "batchmill/stored_value.h"
#include "core/base.h"

/// Keras's way around the size limit of an attribute: a long list `name` is stored as the
/// attributes `name0`, `name1` and so on. The rules are apart from any file, so that they also
/// serve a group that belongs to another libhdf5.
namespace batchmill {

inline constexpr int64_t kMostListBytes = 64'512;

/// Looks up an attribute of one group.
using FindAttribute = std::function<std::optional<StoredValue>(const std::string&)>;

/// The list whose parts are stored for `name`: two or more arrays with items of one kind.
std::optional<StoredValue> join_list(const std::string& name, const FindAttribute& find);

/// The names of the parts, if they are there because a list was split. Short lists that a user
/// happened to call "w0" and "w1" do not count, so they are never removed along with "w".
std::vector<std::string> split_parts(const std::string& name, const FindAttribute& find);

struct AttributePlan {
  /// These attributes exist.
  std::vector<std::string> remove;
  std::vector<std::pair<std::string, StoredValue>> write;
};

/// How to replace what is stored for `name` by `value`, or by nothing. Throws ValueError for an
/// item that is too large, and KeyError if another attribute has a name that the parts need.
AttributePlan plan_attribute(const std::string& name, const std::optional<StoredValue>& value,
                             const FindAttribute& find);

}  // namespace batchmill
