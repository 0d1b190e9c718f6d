#pragma once

#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "core/base.h"

/// The first half of reading a pickle: its opcodes become a graph, in which calls are only noted.
namespace batchmill::pickle {

/// The globals that a pickle may name.
enum class Global : std::uint8_t {
  Ndarray,
  Dtype,
  Reconstruct,
  FromBuffer,
  Scalar,
  Encode,
  EmptyBytes,
};

struct Node {
  enum class Kind : std::uint8_t {
    None,
    Bool,
    Integer,
    Float,
    Text,
    Bytes,
    List,
    Tuple,
    Dict,
    Global,
    /// Its items are the tuple of arguments and then, if one was set, the state.
    Call,
  };

  Kind kind = Kind::None;
  Global global = Global::Ndarray;
  /// A bool, an integer, or the bits of a float.
  int64_t number = 0;
  /// Points into the pickle.
  std::string_view bytes;
  /// For a dict, keys and values in turn.
  std::vector<const Node*> items;
};

/// Nodes may be shared and may form cycles.
struct Graph {
  std::deque<Node> nodes;
  const Node* root = nullptr;
};

/// Throws Damage. The graph must not outlive `bytes`.
Graph read_graph(std::span<const std::byte> bytes);

}  // namespace batchmill::pickle
