#include "codec/pickle_graph.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "codec/pickle.h"
#include "core/text.h"

namespace batchmill::pickle {
namespace {

using Kind = Node::Kind;

// The names are those of Python's pickletools.
enum class Opcode : std::uint8_t {
  Mark = '(',
  EmptyTuple = ')',
  Stop = '.',
  Pop = '0',
  PopMark = '1',
  BinBytes = 'B',
  ShortBinBytes = 'C',
  BinFloat = 'G',
  Int = 'I',
  BinInt = 'J',
  BinInt1 = 'K',
  BinInt2 = 'M',
  None = 'N',
  Reduce = 'R',
  BinString = 'T',
  ShortBinString = 'U',
  BinUnicode = 'X',
  EmptyList = ']',
  Append = 'a',
  Build = 'b',
  Global = 'c',
  Appends = 'e',
  BinGet = 'h',
  Inst = 'i',
  LongBinGet = 'j',
  BinPut = 'q',
  LongBinPut = 'r',
  SetItem = 's',
  Tuple = 't',
  SetItems = 'u',
  EmptyDict = '}',
  Proto = 0x80,
  Tuple1 = 0x85,
  Tuple2 = 0x86,
  Tuple3 = 0x87,
  NewTrue = 0x88,
  NewFalse = 0x89,
  Long1 = 0x8a,
  Long4 = 0x8b,
  ShortBinUnicode = 0x8c,
  BinUnicode8 = 0x8d,
  BinBytes8 = 0x8e,
  StackGlobal = 0x93,
  Memoize = 0x94,
  Frame = 0x95,
  ByteArray8 = 0x96,
};

struct KnownGlobal {
  std::string_view module;
  std::string_view name;
  Global global;
};

constexpr std::array<KnownGlobal, 11> kKnownGlobals{{
    {"numpy", "ndarray", Global::Ndarray},
    {"numpy", "dtype", Global::Dtype},
    {"numpy.core.multiarray", "_reconstruct", Global::Reconstruct},
    {"numpy._core.multiarray", "_reconstruct", Global::Reconstruct},
    {"numpy.core.multiarray", "scalar", Global::Scalar},
    {"numpy._core.multiarray", "scalar", Global::Scalar},
    {"numpy.core.numeric", "_frombuffer", Global::FromBuffer},
    {"numpy._core.numeric", "_frombuffer", Global::FromBuffer},
    // Protocol 2 has no opcode for bytes, so Python 3 writes them as calls.
    {"_codecs", "encode", Global::Encode},
    {"__builtin__", "bytes", Global::EmptyBytes},
    {"builtins", "bytes", Global::EmptyBytes},
}};

uint64_t little_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = bytes.size(); i-- > 0;) value = value << 8 | static_cast<unsigned char>(bytes[i]);
  return value;
}

class Reader {
 public:
  explicit Reader(std::string_view bytes) : size_(bytes.size()), rest_(bytes) {}

  Graph read() && {
    for (auto opcode = next_opcode(); opcode != Opcode::Stop; opcode = next_opcode()) step(opcode);
    graph_.root = pop();
    return std::move(graph_);
  }

 private:
  [[noreturn]] void corrupt(std::string_view what) const {
    fail<Damage>("the pickle is corrupt at byte {}: {}", size_ - rest_.size(), what);
  }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) fail<Damage>("the pickle is cut short after {} bytes", size_);
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  uint64_t take_unsigned(int width) { return little_endian(take(width)); }
  std::string_view take_counted(int width) { return take(take_unsigned(width)); }
  Opcode next_opcode() { return static_cast<Opcode>(take_unsigned(1)); }

  std::string_view take_line() {
    const std::string_view line = take(rest_.find('\n'));
    take(1);
    return line;
  }

  void count_value() {
    if (++values_ > kMostValues) {
      fail<Damage>("the pickle holds more than {} values", count_text(kMostValues));
    }
  }

  void push(Node* node) {
    count_value();
    stack_.push_back(node);
  }

  void push(Node node) { push(&graph_.nodes.emplace_back(std::move(node))); }
  void push_number(Kind kind, int64_t number) { push({.kind = kind, .number = number}); }
  void push_string(Kind kind, int width) { push({.kind = kind, .bytes = take_counted(width)}); }

  size_t above_mark() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }

  Node* top() const {
    if (above_mark() == 0) corrupt("a value is missing");
    return stack_.back();
  }

  Node* pop() {
    Node* node = top();
    stack_.pop_back();
    return node;
  }

  std::vector<const Node*> pop_items(size_t count) {
    if (count > above_mark()) corrupt("a value is missing");
    std::vector<const Node*> items(stack_.end() - static_cast<int64_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::vector<const Node*> pop_marked() {
    if (marks_.empty()) corrupt("a mark is missing");
    std::vector<const Node*> items = pop_items(above_mark());
    marks_.pop_back();
    return items;
  }

  void extend(Kind kind, const std::vector<const Node*>& items) {
    Node* target = top();
    if (target->kind != kind) corrupt("items are added to a value that cannot hold them");
    if (kind == Kind::Dict && items.size() % 2 != 0) corrupt("a key has no value");
    if (kind == Kind::Call && target->items.size() > 1) corrupt("an object is given two states");
    target->items.insert(target->items.end(), items.begin(), items.end());
  }

  void remember(uint64_t index) {
    if (index > kMostValues) corrupt("a memo index is too large");
    if (index >= memo_.size()) memo_.resize(index + 1);
    if (!std::exchange(memo_[index], top())) ++remembered_;
  }

  void recall(uint64_t index) {
    if (index >= memo_.size() || !memo_[index]) corrupt("it refers to a value that was not stored");
    push(memo_[index]);
  }

  // Two's complement, of any length.
  void push_long(std::string_view bytes) {
    if (bytes.size() > 8) fail<Damage>("the pickle holds an integer of more than 64 bits");
    const size_t unused = bytes.empty() ? 0 : 64 - 8 * bytes.size();
    push_number(Kind::Integer, static_cast<int64_t>(little_endian(bytes) << unused) >> unused);
  }

  // Python 2 writes an `int` of more than 32 bits as text, in any protocol.
  void push_decimal(std::string_view digits) {
    int64_t value = 0;
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, value);
    if (error != std::errc{} || stop != end) corrupt("expected a 64-bit integer");
    push_number(digits == "00" || digits == "01" ? Kind::Bool : Kind::Integer, value);
  }

  static Global known_global(std::string_view module, std::string_view name) {
    for (const KnownGlobal& known : kKnownGlobals) {
      if (known.module == module && known.name == name) return known.global;
    }
    fail<Damage>(
        "the pickle refers to {}.{}, which is refused: batchmill runs no code from a pickle, and "
        "reads only plain values and NumPy arrays",
        printable(module.substr(0, 100)), printable(name.substr(0, 100)));
  }

  Global take_global() {
    const std::string_view module = take_line();
    return known_global(module, take_line());
  }

  void step(Opcode opcode) {
    switch (opcode) {
      case Opcode::Proto:
        if (const uint64_t protocol = take_unsigned(1); protocol > 5) {
          fail<Damage>("expected a pickle of protocol 2 to 5, found protocol {}", protocol);
        }
        return;
      case Opcode::Frame:
        if (const uint64_t bytes = take_unsigned(8); bytes > rest_.size()) take(bytes);
        return;
      case Opcode::Mark:
        count_value();
        return marks_.push_back(stack_.size());
      case Opcode::Pop:
        return static_cast<void>(pop());
      case Opcode::PopMark:
        return static_cast<void>(pop_marked());

      case Opcode::None:
        return push(Node{});
      case Opcode::NewTrue:
      case Opcode::NewFalse:
        return push_number(Kind::Bool, opcode == Opcode::NewTrue ? 1 : 0);
      case Opcode::BinInt1:
        return push_number(Kind::Integer, static_cast<int64_t>(take_unsigned(1)));
      case Opcode::BinInt2:
        return push_number(Kind::Integer, static_cast<int64_t>(take_unsigned(2)));
      case Opcode::BinInt:
        return push_long(take(4));
      case Opcode::Long1:
        return push_long(take_counted(1));
      case Opcode::Long4:
        return push_long(take_counted(4));
      case Opcode::Int:
        return push_decimal(take_line());
      case Opcode::BinFloat:
        return push_number(Kind::Float, static_cast<int64_t>(__builtin_bswap64(take_unsigned(8))));

      case Opcode::ShortBinString:
      case Opcode::ShortBinBytes:
        return push_string(Kind::Bytes, 1);
      case Opcode::BinString:
      case Opcode::BinBytes:
        return push_string(Kind::Bytes, 4);
      case Opcode::BinBytes8:
      case Opcode::ByteArray8:
        return push_string(Kind::Bytes, 8);
      case Opcode::ShortBinUnicode:
        return push_string(Kind::Text, 1);
      case Opcode::BinUnicode:
        return push_string(Kind::Text, 4);
      case Opcode::BinUnicode8:
        return push_string(Kind::Text, 8);

      case Opcode::EmptyList:
        return push({.kind = Kind::List});
      case Opcode::Append:
        return extend(Kind::List, pop_items(1));
      case Opcode::Appends:
        return extend(Kind::List, pop_marked());
      case Opcode::EmptyDict:
        return push({.kind = Kind::Dict});
      case Opcode::SetItem:
        return extend(Kind::Dict, pop_items(2));
      case Opcode::SetItems:
        return extend(Kind::Dict, pop_marked());
      case Opcode::EmptyTuple:
        return push({.kind = Kind::Tuple});
      case Opcode::Tuple1:
        return push({.kind = Kind::Tuple, .items = pop_items(1)});
      case Opcode::Tuple2:
        return push({.kind = Kind::Tuple, .items = pop_items(2)});
      case Opcode::Tuple3:
        return push({.kind = Kind::Tuple, .items = pop_items(3)});
      case Opcode::Tuple:
        return push({.kind = Kind::Tuple, .items = pop_marked()});

      case Opcode::BinPut:
        return remember(take_unsigned(1));
      case Opcode::LongBinPut:
        return remember(take_unsigned(4));
      case Opcode::Memoize:
        return remember(remembered_);
      case Opcode::BinGet:
        return recall(take_unsigned(1));
      case Opcode::LongBinGet:
        return recall(take_unsigned(4));

      case Opcode::Global:
        return push({.kind = Kind::Global, .global = take_global()});
      case Opcode::StackGlobal: {
        const auto names = pop_items(2);
        if (names[0]->kind != Kind::Text || names[1]->kind != Kind::Text) {
          corrupt("the name of a global is not text");
        }
        return push(
            {.kind = Kind::Global, .global = known_global(names[0]->bytes, names[1]->bytes)});
      }
      case Opcode::Reduce: {
        const auto call = pop_items(2);
        if (call[0]->kind != Kind::Global || call[1]->kind != Kind::Tuple) {
          corrupt("a call lacks its function or its arguments");
        }
        return push({.kind = Kind::Call, .global = call[0]->global, .items = {call[1]}});
      }
      case Opcode::Build:
        return extend(Kind::Call, pop_items(1));
      case Opcode::Inst:
        // It is refused either way, but by name where it has a foreign one.
        take_global();
        [[fallthrough]];
      default:
        fail<Damage>(
            "the pickle has the opcode 0x{:02x} before byte {}; expected protocol 2 to 5, holding "
            "only numbers, strings, lists, tuples, dicts and NumPy arrays",
            static_cast<int>(opcode), size_ - rest_.size());
    }
  }

  size_t size_;
  std::string_view rest_;
  Graph graph_;
  std::vector<Node*> stack_;
  std::vector<size_t> marks_;
  std::vector<Node*> memo_;
  uint64_t remembered_ = 0;
  int64_t values_ = 0;
};

}  // namespace

Graph read_graph(std::span<const std::byte> bytes) {
  return Reader({reinterpret_cast<const char*>(bytes.data()), bytes.size()}).read();
}

}  // namespace batchmill::pickle
