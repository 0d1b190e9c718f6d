#pragma once

#include <memory>
#include <ranges>
#include <string_view>
#include <type_traits>

#include "batchmill/byte_source.h"
#include "core/base.h"

namespace batchmill {

class Column;

/// Says which values something has, in any process and without reading them: equal identities mean
/// equal values. It is made of parts, and is unknown if any of them is, as memory is.
class Identity {
 public:
  /// An unknown one.
  Identity() = default;

  /// `kind` names the way in which the values follow from `parts`. Leave out nothing that they
  /// depend on, and give a way that yields other values than it did a new name.
  template <class... Parts>
  static Identity of(std::string_view kind, const Parts&... parts) {
    Identity identity;
    identity.known_ = true;
    identity.add(kind);
    (identity.add(parts), ...);
    return identity;
  }

  /// The known one that gave these three.
  static Identity restored(uint64_t selection, uint64_t version, bool ignores_entries);

  bool operator==(const Identity&) const = default;

  void add(std::string_view text);
  void add(const Identity& part);
  void add(const ByteSource& source);
  /// With its type and length.
  void add(const Column& column);

  template <class Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  void add(Number number) {
    add_number(static_cast<uint64_t>(number));
  }

  template <class Part>
  void add(const std::shared_ptr<Part>& part) {
    add(part != nullptr);
    if (part) add(*part);
  }

  template <std::ranges::sized_range Parts>
    requires(!std::is_convertible_v<Parts, std::string_view>)
  void add(const Parts& parts) {
    add(std::ranges::size(parts));
    for (const auto& part : parts) add(part);
  }

  bool known() const { return known_; }

  /// A hash of where the sources lie and what is taken from them. It outlasts a change to a file.
  uint64_t selection() const { return selection_; }
  /// A hash of the sources' validators, which does not.
  uint64_t version() const { return version_; }

  /// Whether a sparse column can have entries whose index is `kIgnored`.
  bool ignores_entries() const { return ignores_entries_; }
  Identity ignoring_entries() const;

 private:
  void add_number(uint64_t number);

  uint64_t selection_ = 0;
  uint64_t version_ = 0;
  bool known_ = false;
  bool ignores_entries_ = false;
};

}  // namespace batchmill
