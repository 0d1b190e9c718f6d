#pragma once

#include <list>
#include <map>
#include <utility>

namespace batchmill {

/// A map that drops its least recently used values. Its owner does the locking.
template <class Key, class Value>
class Lru {
 public:
  /// Null if it is not there. The pointer lasts until the value is dropped.
  Value* use(const Key& key) {
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    by_recency_.splice(by_recency_.begin(), by_recency_, found->second);
    return &found->second->second;
  }

  /// Adds or replaces a value, and keeps only the newest `most`, which is at least 1.
  Value& put(const Key& key, Value value, std::size_t most) {
    erase(key);
    by_recency_.emplace_front(key, std::move(value));
    places_[key] = by_recency_.begin();
    while (places_.size() > most) erase(by_recency_.back().first);
    return by_recency_.front().second;
  }

  void erase(const Key& key) {
    if (const auto known = places_.extract(key)) by_recency_.erase(known.mapped());
  }

 private:
  using List = std::list<std::pair<Key, Value>>;

  List by_recency_;
  std::map<Key, typename List::iterator> places_;
};

}  // namespace batchmill
