#pragma once

#include <map>
#include <string>
#include <vector>

#include "batchmill/open.h"

/// The flags whose words have a syntax of their own. Each function throws UsageError.
namespace batchmill::cli {

/// Words such as "ids:values=tokens,offsets=bounds", with the keys of Python's `ragged=`.
std::map<std::string, RaggedParts> parse_ragged(const std::vector<std::string>& words);

/// Words such as "image=8:24,::2,0", with the axes as NumPy writes them.
std::map<std::string, std::vector<AxisSlice>> parse_slices(const std::vector<std::string>& words);

/// "ends=meta/episode_ends", or "done=terminals,timeouts".
EpisodeEdges parse_episodes(const std::string& word);

/// "-1" or "none" for all fields, which then has the empty name, or "x=-1" for one.
std::map<std::string, RowAxis> parse_row_axes(const std::vector<std::string>& words);

}  // namespace batchmill::cli
