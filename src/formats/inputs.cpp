#include "formats/inputs.h"

#include <algorithm>
#include <map>

#include "core/held_messages.h"
#include "core/host.h"
#include "core/read_job.h"
#include "formats/packed_files.h"
#include "io/sources.h"
#include "io/url.h"

namespace batchmill {
namespace {

constexpr int kRemoteOpeners = 32;

std::vector<FoundFile> files_of(const Source& source) {
  if (const auto* pattern = std::get_if<std::string>(&source)) return find_files(*pattern);
  if (!std::get<SourcePtr>(source)) fail<ValueError>("a source is a null pointer");
  return {{std::get<SourcePtr>(source)}};
}

bool is_remote(const Source& source) {
  if (const auto* pattern = std::get_if<std::string>(&source)) return !scheme_of(*pattern).empty();
  return std::get<SourcePtr>(source) && std::get<SourcePtr>(source)->remote();
}

KnownInput identify(const SourcePtr& source, const OpenOptions& options) {
  KnownInput known{Input::of(source, options)};
  known.format = format_of(known.input);
  return known;
}

std::string base_name_of(const ByteSource& source) {
  const std::string name = source.name();
  return name.substr(name.rfind('/') + 1);
}

// Files of one name and size are still told apart by samples from all through them.
bool look_alike(const ByteSource& one, const ByteSource& other) {
  if (base_name_of(one) != base_name_of(other) || one.size() != other.size()) return false;
  constexpr int64_t kSamples = 16;
  std::vector<std::byte> own(std::min(one.size(), 64 * kKiB));
  std::vector<std::byte> others(own.size());
  for (int64_t i = 0; i < kSamples; ++i) {
    const int64_t offset = share(one.size() - std::ssize(own), i, kSamples - 1);
    one.read(offset, own);
    other.read(offset, others);
    if (own != others) return false;
  }
  return true;
}

// Adds those of one source's files that hold data.
void add_usable(std::span<const FoundFile> files, std::span<KnownInput> identified,
                const OpenOptions& options, std::vector<KnownInput>& out) {
  // A folder often holds an archive beside what came out of it, and no row may come twice.
  std::map<std::string, SourcePtr> plain;
  for (const KnownInput& known : identified) {
    if (known.format) plain.emplace(base_name_of(*known.input.source), known.input.source);
  }
  for (size_t i = 0; i < files.size(); ++i) {
    const Input& input = identified[i].input;
    const std::string name = base_name_of(*input.source);
    const bool incidental = files[i].incidental;
    // A shard with no bytes deserves a warning, unlike a marker such as _SUCCESS.
    const bool is_shard = !incidental || name.find(".h5") != name.npos || name.ends_with(".hdf5");
    if (identified[i].format || (input.head.empty() && is_shard)) {
      out.push_back(std::move(identified[i]));
      continue;
    }
    if (incidental && name.ends_with(".gz") && plain.contains(name.substr(0, name.size() - 3))) {
      notice(input.source->name() + " is skipped, as it lies unpacked in the same folder");
      continue;
    }
    const std::vector<SourcePtr> members = unpacked_hdf5_files(input);
    if (members.empty() && !incidental) refuse_format(input);
    for (const SourcePtr& member : members) {
      const auto twin = plain.find(base_name_of(*member));
      if (incidental && twin != plain.end() && look_alike(*member, *twin->second)) {
        notice(member->name() + " is skipped, as it lies unpacked in the same folder");
      } else {
        out.push_back(identify(member, options));
      }
    }
  }
}

}  // namespace

void for_each_file(size_t begin, size_t end, bool remote, const std::function<void(size_t)>& work) {
  ReadJob job(heap());
  std::vector<HeldMessages> messages(end - std::min(begin, end));
  for (size_t i = begin; i < end; ++i) {
    job.add([&, i](Scratch&) { remote ? messages[i - begin].collect([&] { work(i); }) : work(i); });
  }
  job.run(remote ? kRemoteOpeners : 1);
  for (const HeldMessages& held : messages) held.pass_on();
}

std::vector<KnownInput> find_inputs(const std::vector<Source>& sources,
                                    const OpenOptions& options) {
  if (sources.empty()) fail<ValueError>("expected at least one file to open");
  const bool remote = std::ranges::any_of(sources, is_remote);
  std::vector<std::vector<FoundFile>> found(sources.size());
  for_each_file(0, sources.size(), remote, [&](size_t i) { found[i] = files_of(sources[i]); });
  std::vector<FoundFile> files;
  for (const auto& own : found) files.insert(files.end(), own.begin(), own.end());
  std::vector<KnownInput> identified(files.size());
  for_each_file(0, files.size(), remote,
                [&](size_t i) { identified[i] = identify(files[i].source, options); });

  std::vector<KnownInput> inputs;
  for (size_t i = 0, first = 0; i < sources.size(); first += found[i++].size()) {
    const size_t before = inputs.size();
    add_usable(found[i], std::span(identified).subspan(first, found[i].size()), options, inputs);
    if (inputs.size() > before) continue;
    fail<FileNotFoundError>("{}: no file there is of a known format",
                            public_name(std::get<std::string>(sources[i])));
  }
  return inputs;
}

}  // namespace batchmill
