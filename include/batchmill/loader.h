#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "batchmill/batch.h"
#include "batchmill/dataset.h"
#include "batchmill/disk_cache.h"
#include "batchmill/groups.h"
#include "batchmill/sequences.h"
#include "batchmill/shares.h"
#include "batchmill/transform.h"

namespace batchmill {

enum class Shuffle : std::uint8_t {
  /// Storage order.
  Off,
  /// `Exact` where that is cheap, else a rolling or block shuffle sized to the memory budget.
  Auto,
  /// A uniform permutation, whatever it costs.
  Exact,
};

/// Cuts the rows into blocks on chunk edges, deals blocks from all over the data to each window,
/// and shuffles the rows inside a window.
struct BlockShuffle {
  std::int64_t block_rows = 0;
  std::int64_t window_rows = 0;
};

enum class Shard : std::uint8_t {
  /// All ranks take equally many steps. A row is repeated only if there are too few to split.
  Even,
  /// No row is repeated, and ranks may differ by a step.
  Uneven,
  /// This rank sees every row.
  Off,
};

/// Gives the rows of the next batch, or nothing at the end of the epoch. It is called on the
/// caller's thread, ahead of the batches handed out.
using RowLists = std::function<std::optional<std::vector<std::int64_t>>()>;

struct LoaderOptions {
  /// Rows a batch. Give one of this, `batching`, `groups` and `sampler`.
  std::int64_t batch_size = 0;
  std::variant<std::monostate, TokenBudget, Pack> batching;
  /// Starts an epoch of explicit row lists, which are never shuffled or sharded.
  std::function<RowLists(std::int64_t epoch)> sampler;

  std::variant<Shuffle, BlockShuffle> shuffle = Shuffle::Off;
  std::uint64_t seed = 0;
  bool drop_last = false;

  /// One weight a row, or a field of labels whose classes are to be equally likely. Either one
  /// draws `epoch_rows` rows with replacement, by default as many as the dataset has.
  std::optional<std::vector<double>> weights;
  std::optional<std::string> balance;
  std::optional<std::int64_t> epoch_rows;

  std::vector<TransformPtr> transforms;
  /// Adds the row numbers to each batch as a field of this name.
  std::optional<std::string> row_field;
  SparseOutput sparse = SparseOutput::Dense;

  /// Bounds the bytes that a running epoch holds: decoded rows, scratch and prefetched batches.
  std::int64_t memory = std::int64_t{2} << 30;
  /// Whether fields that fit the budget are decoded once and kept. Turn it off for a single pass.
  bool cache = true;
  /// Unset means this process's share of the usable cores. It never affects the batches.
  std::optional<int> threads;

  Shard shard = Shard::Even;
  /// Give both or neither. Unset means the variables RANK and WORLD_SIZE, else a single rank.
  std::optional<int> rank;
  std::optional<int> world_size;

  /// Draws a progress bar on stderr.
  bool progress = false;

  /// It implies `cache`, and never changes the batches that `cache` gives.
  std::optional<DiskCache> disk_cache;

  /// Batches of rows that belong together, in place of `batch_size`.
  std::optional<Groups> groups;

  /// More fields for `balance`, whose classes are then the combinations that occur.
  std::vector<std::string> also_balance;

  /// For batchmill's own use: the values of `weights`, which is then set but empty, in a host's
  /// memory and of any real type. They are read only while the loader is made.
  std::optional<Array> borrowed_weights;

  /// A mixture, in place of `weights` or `balance`. `epoch_rows` scales its epochs.
  std::optional<Shares> shares;
};

/// Reads a size such as "256MiB", "2 GB" or "1048576". Throws ValueError.
std::int64_t parse_bytes(std::string_view text);

/// Totals over all of a loader's epochs.
struct Stats {
  std::int64_t batches = 0;
  std::int64_t rows = 0;
  /// Rows of finished epochs that no rank was given.
  std::int64_t rows_dropped = 0;
  /// Rows that this rank was given again, to keep its steps equal to the others' or to fill a run.
  std::int64_t rows_repeated = 0;
  /// Overlong rows of which this rank was given only the start.
  std::int64_t rows_truncated = 0;
  /// Bytes taken from the sources, and what they came to after decompression.
  std::int64_t bytes_read = 0;
  std::int64_t bytes_decoded = 0;
  /// The decoded bytes that belonged to the rows asked for.
  std::int64_t bytes_used = 0;
  /// The time that the caller spent waiting for batches.
  double wait_seconds = 0;
};

/// One pass over the data. Destroying it stops its threads.
class Epoch {
 public:
  /// For batchmill's own use; programs get one from `Loader::epoch`.
  struct State;
  explicit Epoch(std::unique_ptr<State> state);

  Epoch(Epoch&&) noexcept;
  Epoch& operator=(Epoch&&) noexcept;
  ~Epoch();

  /// The next batch, or nothing at the end. An error in the data is thrown by the first batch that
  /// holds an affected row.
  std::optional<Batch> next();

  /// For batchmill's own use: the parts of `next`. `start` fixes the epoch's number, and `offer`
  /// gives the same batch until `accept` moves the position past it.
  void start();
  std::optional<Batch> offer();
  void accept();

  struct End {};
  class Iterator {
   public:
    explicit Iterator(Epoch& epoch) : epoch_(&epoch), batch_(epoch.next()) {}
    Batch& operator*() { return *batch_; }
    Iterator& operator++() {
      batch_.reset();
      batch_ = epoch_->next();
      return *this;
    }
    bool operator==(End /*end*/) const { return !batch_; }

   private:
    Epoch* epoch_;
    std::optional<Batch> batch_;
  };
  Iterator begin() { return Iterator(*this); }
  static End end() { return {}; }

 private:
  std::unique_ptr<State> state_;
};

/// For batchmill's own use.
struct Bookmark;

/// Turns a dataset into batches. The order is a function of the data's layout, the options and the
/// epoch number alone.
///
///     for (const Batch& batch : loader.epoch()) use(batch.array("X"));
class Loader {
 public:
  /// For batchmill's own use.
  struct State;

  Loader(Dataset dataset, LoaderOptions options);

  /// For batchmill's own use: a loader whose position is kept in `bookmark`.
  Loader(Dataset dataset, LoaderOptions options, const std::shared_ptr<Bookmark>& bookmark);

  /// For batchmill's own use: throws for the bad options that show without reading anything.
  static void check(const Dataset& dataset, const LoaderOptions& options);

  /// The next epoch. Its number is fixed when its first batch is asked for.
  Epoch epoch() { return share_of_epoch(0, 1); }

  /// For batchmill's own use: every `workers`-th batch of the next epoch, from `worker` on.
  Epoch share_of_epoch(int worker, int workers);

  /// Chooses the number of the next epoch. A loaded position within that same epoch is kept.
  void set_epoch(std::int64_t epoch);

  /// The number that the next epoch will have.
  std::int64_t next_epoch() const;

  /// This rank's number of batches in the running epoch, else in the next. Throws TypeError for a
  /// `sampler`.
  std::int64_t size() const;

  /// The rows of this rank's first `batches` batches of the next epoch, from the plan alone. It is
  /// empty for a `sampler`.
  std::vector<std::vector<std::int64_t>> preview(std::int64_t batches) const;

  /// The position after the batches handed out so far, as JSON that is equal on all ranks.
  std::string save_state() const;

  /// Makes the next epoch continue from a saved position, on any number of ranks. Throws
  /// ValueError, naming the difference, if the data or the options are not the saved ones.
  void load_state(std::string_view state);

  /// Which shuffle and read path were chosen and why, and what would be faster or mix better.
  std::string explain() const;

  Stats stats() const;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace batchmill
