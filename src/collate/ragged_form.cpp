#include "collate/ragged_form.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <set>

#include "core/dtype.h"
#include "core/extents.h"

namespace batchmill {
namespace {

constexpr std::string_view kMaskName = "attention_mask";
constexpr std::string_view kLabelsName = "labels";

bool is_ragged(const FieldPipeline& pipeline) { return pipeline.field.kind == Kind::Ragged; }

bool holds_ids(const Field& field) {
  return field.kind == Kind::Ragged && field.shape.size() == 1 && is_integer(field.dtype);
}

// A float type may round the value, but nothing may change it otherwise.
template <class T>
void set_fill(RaggedForm& form, T value, const Field& field) {
  convert(reinterpret_cast<const std::byte*>(&value), dtype_of<T>(), form.fill.data(), form.dtype,
          1);
  double back = 0;
  convert(form.fill.data(), form.dtype, reinterpret_cast<std::byte*>(&back), DType::Float64, 1);
  const auto asked = static_cast<double>(value);
  const bool rounds = is_float(form.dtype) || is_complex(form.dtype);
  if (rounds ? std::isfinite(back) != std::isfinite(asked) : back != asked) {
    fail<ValueError>("cannot pad '{}' with {}, which {} does not hold; Cast the field first",
                     field.name, value, dtype_name(form.dtype));
  }
}

class Forms {
 public:
  Forms(std::span<const FieldPipeline> pipelines, const std::optional<TokenRule>& rule,
        bool read_lengths)
      : pipelines_(pipelines), rule_(rule), read_lengths_(read_lengths), forms_(pipelines.size()) {}

  std::vector<RaggedForm> choose(const std::optional<std::string>& row_field) && {
    if (row_field) added_.insert(*row_field);
    for (size_t i = 0; i < forms_.size(); ++i) start(i);
    // Whatever the batching, stored labels that were padded with 0 would be trained on.
    if (const auto stored = find(kLabelsName); stored && holds_ids(field(*stored)) &&
                                               is_signed(field(*stored).dtype) &&
                                               !(rule_ && rule_->options.field == kLabelsName)) {
      stored_labels_.insert(*stored);
    }
    // The token field leads first, and then each field with padding of its own.
    if (rule_) lead_tokens(*find(rule_->options.field));
    for (size_t i = 0; i < forms_.size(); ++i) {
      if (pipelines_[i].padding && !led_.contains(i)) lead(i);
    }
    for (size_t i = 0; i < forms_.size(); ++i) add_outputs(i);
    for (size_t i = 0; i < forms_.size(); ++i) finish(i);
    return std::move(forms_);
  }

 private:
  const Field& field(size_t i) const { return pipelines_[i].field; }

  std::optional<size_t> find(std::string_view name) const {
    for (size_t i = 0; i < forms_.size(); ++i) {
      if (field(i).name == name) return i;
    }
    return std::nullopt;
  }

  // Which varying axes of field i are as long as the first of `leader`, in every row.
  std::array<bool, 2> following(size_t i, size_t leader) const {
    if (!is_ragged(pipelines_[i])) return {};
    // Rows that a step makes are as long as those made with them, and as no stored ones.
    if (pipelines_[i].bound || pipelines_[leader].bound) {
      return {pipelines_[i].bound && pipelines_[leader].bound, false};
    }
    if (!read_lengths_ || (i == leader && !is_matrix(field(i)))) return {true, false};
    return axes_alike(*pipelines_[i].column, *pipelines_[leader].column);
  }

  void start(size_t i) {
    RaggedForm& form = forms_[i];
    form.dtype = field(i).dtype;
    const std::optional<Padding>& own = pipelines_[i].padding;
    if (!own) return;
    form.left = own->side == Side::Left;
    form.multiple = own->multiple;
    form.mask = own->mask;
    form.labels = own->labels;
  }

  // Losses and embeddings take int64. A transform on the field has the last word on its type.
  void widen(size_t i) {
    if (holds_ids(field(i)) && !pipelines_[i].transformed) forms_[i].dtype = DType::Int64;
  }

  void lead(size_t leader) {
    led_.insert(leader);
    const RaggedForm& form = forms_[leader];
    const bool is_tokens = rule_ && field(leader).name == rule_->options.field;
    for (size_t i = 0; i < forms_.size(); ++i) {
      if (i != leader && led_.contains(i)) continue;
      const std::array<bool, 2> axes = following(i, leader);
      if (is_tokens) forms_[i].cut = axes;
      if (!axes[0] || i == leader) continue;
      led_.insert(i);
      const std::optional<Padding>& own = pipelines_[i].padding;
      if (!own || !own->side) forms_[i].left = form.left;
      forms_[i].multiple = std::lcm(forms_[i].multiple, form.multiple);
      forms_[i].packed = form.packed && !is_matrix(field(i));
      forms_[i].packed_length = form.packed_length;
    }
  }

  void lead_tokens(size_t tokens) {
    RaggedForm& form = forms_[tokens];
    form.multiple = std::lcm(form.multiple, rule_->options.length_multiple);
    if (rule_->options.labels && !form.labels) form.labels = kLabelsName;
    widen(tokens);
    if (const auto stored = find(kLabelsName); stored && *stored != tokens) take_as_labels(*stored);
    if (rule_->packs) {
      if (form.mask || form.multiple > 1) {
        fail<ValueError>("Pack does not pad '{}', so it can have no mask or multiple",
                         field(tokens).name);
      }
      form.packed = form.leads_pack = true;
      form.position_start = rule_->position_start;
      form.longest_row = rule_->longest();
      form.packed_length = rule_->fixed ? rule_->options.tokens : 0;
      form.adds_seq_idx = rule_->seq_idx;
      if (form.adds_seq_idx) claim(std::string(kSeqIdxName), tokens);
      for (const std::string_view name : kPackNames) claim(std::string(name), tokens);
      if (const auto stored = find(kMaskName)) forms_[*stored].omitted = *stored != tokens;
    } else if (!form.mask) {
      form.mask = kMaskName;
    }
    lead(tokens);
  }

  void take_as_labels(size_t i) {
    if (!holds_ids(field(i))) return;
    widen(i);
    if (is_signed(forms_[i].dtype)) stored_labels_.insert(i);
  }

  void claim(const std::string& name, size_t source) {
    if (find(name) || !added_.insert(name).second) {
      fail<ValueError>(
          "the batch is to have '{}', made from '{}', but another field has that name; leave "
          "that one out with select(), or choose another name",
          name, field(source).name);
    }
  }

  // The stored field that stands in for an output of `source`, if there is one.
  std::optional<size_t> stand_in(std::optional<std::string>& output, size_t source) {
    const std::optional<size_t> stored = find(*output);
    if (stored && *stored != source && field(*stored).shape.size() == 1 &&
        following(*stored, source)[0]) {
      output.reset();
      return stored;
    }
    claim(*output, source);
    return std::nullopt;
  }

  void add_outputs(size_t i) {
    RaggedForm& form = forms_[i];
    if (form.labels && !holds_ids(field(i))) {
      fail<TypeError>("labels are made from rows of integers, but '{}' is {}", field(i).name,
                      type_text(field(i)));
    }
    if (const auto stored = form.mask ? stand_in(form.mask, i) : std::nullopt) {
      widen(*stored);
      form.stored_mask = field(*stored).name;
    }
    if (const auto stored = form.labels ? stand_in(form.labels, i) : std::nullopt) {
      take_as_labels(*stored);
      if (!stored_labels_.contains(*stored)) {
        fail<TypeError>("the stored labels '{}' are {}, which cannot hold {}", field(*stored).name,
                        type_text(field(*stored)), kIgnoredLabel);
      }
      forms_[*stored].ignore_starts = form.packed;
    }
  }

  void finish(size_t i) {
    if (const std::optional<Padding>& own = pipelines_[i].padding; own && own->value) {
      std::visit([&](auto value) { set_fill(forms_[i], value, field(i)); }, *own->value);
    } else if (stored_labels_.contains(i)) {
      set_fill(forms_[i], kIgnoredLabel, field(i));
    }
  }

  std::span<const FieldPipeline> pipelines_;
  const std::optional<TokenRule>& rule_;
  bool read_lengths_;
  std::vector<RaggedForm> forms_;
  std::set<size_t> led_;
  std::set<size_t> stored_labels_;
  std::set<std::string> added_;
};

}  // namespace

RaggedForm RaggedForm::labels_form() const {
  RaggedForm form{.dtype = DType::Int64, .left = left, .multiple = multiple, .cut = cut};
  form.packed = form.ignore_starts = packed;
  form.packed_length = packed_length;
  std::memcpy(form.fill.data(), &kIgnoredLabel, sizeof kIgnoredLabel);
  return form;
}

std::vector<RaggedForm> choose_forms(std::span<const FieldPipeline> pipelines,
                                     const std::optional<TokenRule>& rule,
                                     const std::optional<std::string>& row_field,
                                     bool read_lengths) {
  return Forms(pipelines, rule, read_lengths).choose(row_field);
}

}  // namespace batchmill
