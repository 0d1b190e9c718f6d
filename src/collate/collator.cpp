#include "collate/collator.h"

#include <algorithm>
#include <numeric>

#include "collate/gather.h"
#include "collate/pad.h"
#include "collate/unequal_patches.h"
#include "core/dtype.h"
#include "core/mapped.h"
#include "core/random.h"
#include "core/text.h"
#include "dataset/table.h"

namespace batchmill {
namespace {

void ignore_masked(const Array& mask, const Array& labels) {
  if (mask.shape != labels.shape) return;
  const Array real = Array::empty(DType::Bool, mask.shape);
  convert(mask.data.get(), mask.dtype, real.data.get(), DType::Bool, mask.size());
  int64_t* label = labels.values<int64_t>().data();
  for (const bool is_real : real.values<bool>()) {
    if (!is_real) *label = kIgnoredLabel;
    ++label;
  }
}

void check_token_field(const Field& field, const TokenRule& rule) {
  if (field.kind != Kind::Ragged) {
    fail<TypeError>(
        "{} needs a ragged field, but '{}' is {}; if its rows are stored flat or padded, open it "
        "as ragged by their offsets or lengths",
        rule.name(), field.name, type_text(field));
  }
  if (rule.packs && is_matrix(field)) {
    fail<TypeError>("Pack needs rows with one varying axis, but '{}' is {}", field.name,
                    type_text(field));
  }
}

}  // namespace

Collator::Collator(const Table& table, CollateOptions options) : options_(std::move(options)) {
  for (const auto& [name, column] : table.columns) {
    pipelines_.emplace_back(FieldPipeline{column, column->field()}).field.name = name;
  }
  for (const TransformPtr& transform : options_.transforms) {
    if (!transform) fail<ValueError>("expected a transform, found a null pointer");
    attach(transform);
  }
  warn_of_unequal_patches(pipelines_);
  if (options_.row_field && std::ranges::count(names(), *options_.row_field) > 0) {
    fail<ValueError>("row_field='{}' is already the name of a field", *options_.row_field);
  }
  for (FieldPipeline& pipeline : pipelines_) {
    const Field& field = pipeline.field;
    if (field.kind != Kind::Sparse || !is_integer(field.dtype)) continue;
    pipeline.wrapped = pipeline.add_warning(fmt::format(
        "{0}: the values of a gene or index that a row repeats add up to more than {1} holds, so "
        "their sum wraps around. Load the field with transforms=[Cast('{0}', 'float32')], or with "
        "a wider integer",
        field.name, dtype_name(field.dtype)));
  }
  choose_ragged_forms();
  for (const FieldPipeline& pipeline : pipelines_) {
    if (!pipeline.is_branch) {
      columns_.push_back(pipeline.column);
      unselected_.push_back(pipeline.unselected);
    }
    sources_.push_back(columns_.size() - 1);
  }
}

std::vector<std::string> Collator::names() const {
  return mapped(pipelines_, [](const FieldPipeline& pipeline) { return pipeline.field.name; });
}

void Collator::attach(const TransformPtr& shared) {
  const Transform& transform = *shared;
  const std::vector<std::string> before = names();
  const auto index = std::ranges::find(before, transform.field()) - before.begin();
  if (index == std::ssize(before)) {
    fail<KeyError>("{}: {}", transform.describe(),
                   unknown_name("field", transform.field(), before));
  }
  FieldPipeline& pipeline = pipelines_[index];
  // To a transform, integers that merely have names are numbers.
  if (pipeline.field.categories && pipeline.column->layout().named_integers) {
    pipeline.field.categories = nullptr;
  }
  const bool was_padded = pipeline.padding.has_value();
  pipeline.attach(shared);
  pipeline.transformed |= pipeline.padding.has_value() == was_padded;
  std::vector<FieldPipeline> branches = std::exchange(pipeline.branches, {});
  for (FieldPipeline& branch : branches) branch.is_branch = branch.transformed = true;
  pipelines_.insert(pipelines_.begin() + index + 1, branches.begin(), branches.end());
  const std::vector<std::string> after = names();
  for (const std::string& name : std::span(after).subspan(index, branches.size() + 1)) {
    if (std::ranges::count(after, name) == 1) continue;
    fail<ValueError>(
        "{}: it makes '{}', but another field has that name; leave that one out with select(), or "
        "rename it",
        transform.describe(), name);
  }
}

const FieldPipeline& Collator::token_pipeline() const {
  const std::string& name = options_.tokens.value().options.field;
  for (const FieldPipeline& pipeline : pipelines_) {
    if (pipeline.field.name == name) return pipeline;
  }
  throw KeyError(unknown_name("field", name, names()));
}

ColumnPtr Collator::token_lengths() const {
  const FieldPipeline& tokens = token_pipeline();
  return tokens.bound ? bounded_lengths(tokens.column, *tokens.bound) : tokens.column;
}

void Collator::choose_ragged_forms() {
  std::optional<TokenRule>& rule = options_.tokens;
  if (rule) check_token_field(token_pipeline().field, *rule);
  forms_ = choose_forms(pipelines_, rule, options_.row_field, options_.read_lengths);
  for (auto i = std::ssize(forms_) - 1; rule && i >= 0; --i) {
    if (pipelines_[i].field.name == rule->options.field) {
      rule->options.length_multiple = forms_[i].multiple;
      rule->check();
    }
    if (forms_[i].omitted) {
      pipelines_.erase(pipelines_.begin() + i);
      forms_.erase(forms_.begin() + i);
    }
  }
}

Batch Collator::collate(const PlannedBatch& planned, std::span<const Picked> inputs,
                        Allocator& memory, Executor& executor) const {
  const auto part = [&](int64_t first, int64_t count, uint64_t key) {
    std::vector<Picked> some;
    some.reserve(inputs.size());
    for (const Picked& all : inputs) some.push_back({all.rows, all.slots.subspan(first, count)});
    const auto rows = planned.rows.begin() + first;
    return collate_rows({{rows, rows + count}, key}, some, memory, executor);
  };
  Batch batch = planned.controls > 0 ? part(0, planned.served(), planned.key)
                                     : collate_rows(planned, inputs, memory, executor);
  if (!planned.run_lengths.empty()) batch.lengths["groups"] = Array::copy_of(planned.run_lengths);
  if (planned.controls == 0) return batch;
  Batch controls = part(planned.served(), planned.controls, key_of(planned.key, 1));
  for (auto& [name, value] : controls.fields) {
    batch.fields.emplace_back("control/" + name, std::move(value));
  }
  for (auto& [name, lengths] : controls.lengths) batch.lengths["control/" + name] = lengths;
  return batch;
}

Batch Collator::collate_rows(const PlannedBatch& planned, std::span<const Picked> inputs,
                             Allocator& memory, Executor& executor) const {
  Batch batch;
  batch.rows = Array::copy_of(planned.rows);
  batch.fields.reserve(pipelines_.size() + 1);
  for (size_t i = 0; i < pipelines_.size(); ++i) {
    const BatchContext context{planned.key, memory, executor, pipelines_[i].wrapped.get(),
                               planned.rows};
    naming([&] { return columns_[sources_[i]]->origin(); },
           [&] { add_field(i, inputs[sources_[i]], planned, context, batch); });
  }
  for (const RaggedForm& form : forms_) {
    if (form.labels && form.stored_mask) {
      ignore_masked(batch.array(*form.stored_mask), batch.array(*form.labels));
    }
  }
  if (options_.row_field)
    batch.fields.emplace_back(*options_.row_field, Array::copy_of(planned.rows));
  return batch;
}

void Collator::add_field(size_t index, Picked picked, const PlannedBatch& planned,
                         const BatchContext& context, Batch& batch) const {
  const FieldPipeline& pipeline = pipelines_[index];
  Rows made;
  std::vector<int64_t> in_order(pipeline.passes.empty() ? 0 : picked.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  for (const Pass& pass : pipeline.passes) {
    made = pass.apply(picked, context);
    picked = {&made, in_order, true};
  }
  const Field& field = pipeline.field;
  const auto add = [&](Value value) { batch.fields.emplace_back(field.name, std::move(value)); };
  switch (field.kind) {
    case Kind::Dense:
      return add(gather_dense(field, picked, context));
    case Kind::Sparse:
      if (options_.sparse == SparseOutput::Csr) return add(gather_csr(field, picked, context));
      return add(densify(field, picked, context));
    case Kind::Ragged:
      if (options_.pad)
        return add_ragged(field, forms_[index], picked, planned.parts, context.memory, batch);
      return add(gather_ragged(field, picked, context));
    case Kind::String:
      return add(gather_strings(field, picked, context.memory));
  }
}

void Collator::pass_on_warnings() const {
  for (const FieldPipeline& pipeline : pipelines_) {
    for (const LateWarningPtr& warning : pipeline.warnings) warning->pass_on();
  }
}

int64_t Collator::bytes(int64_t rows, std::span<const Extent> extents) const {
  int64_t total = 16 * rows;
  for (size_t i = 0; i < pipelines_.size(); ++i) {
    const FieldPipeline& pipeline = pipelines_[i];
    const Extent stored = extents[sources_[i]];
    const Extent extent =
        pipeline.bound ? pipeline.bound->of(pipeline.column->field(), rows, stored) : stored;
    const Field& field = pipeline.field;
    int64_t out = decoded_bytes(field, rows, extent.elements);
    if (field.kind == Kind::Sparse) {
      out = options_.sparse == SparseOutput::Csr
                ? out + 2 * extent.elements
                : product(Shape{rows, field.shape[0], item_size(field.dtype)});
    } else if (field.kind == Kind::Ragged && options_.pad) {
      out = ragged_bytes(field, forms_[i], rows, extent, options_.tokens);
    }
    // Each pass's result lives until the next one is made.
    int64_t most = 0;
    int64_t last = 0;
    for (const Pass& pass : pipeline.passes) {
      total += pass.scratch_bytes();
      const int64_t elements = (pass.result().kind == Kind::Ragged ? extent : stored).elements;
      const int64_t own = decoded_bytes(pass.result(), rows, elements);
      most = std::max(most, std::exchange(last, own) + own);
    }
    total += std::max(most, out + (field.kind == Kind::Dense ? 0 : last));
  }
  return total;
}

}  // namespace batchmill
