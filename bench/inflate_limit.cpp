// The most that any loader could do: pread and libdeflate on all cores, and nothing else.
//
// Usage: inflate_limit FILE THREADS < "offset size decoded_size" lines. Prints the seconds taken.

#include <fcntl.h>
#include <libdeflate.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

struct Chunk {
  off_t offset = 0;
  size_t size = 0;
  size_t decoded_size = 0;
};

bool inflate_some(int file, const std::vector<Chunk>& chunks, std::atomic<size_t>& next) {
  libdeflate_decompressor* decompressor = libdeflate_alloc_decompressor();
  std::vector<char> in;
  std::vector<char> out;
  bool ok = true;
  for (size_t i = next++; ok && i < chunks.size(); i = next++) {
    const Chunk& chunk = chunks[i];
    in.resize(std::max(in.size(), chunk.size));
    out.resize(std::max(out.size(), chunk.decoded_size));
    ok = pread(file, in.data(), chunk.size, chunk.offset) == static_cast<ssize_t>(chunk.size) &&
         libdeflate_zlib_decompress(decompressor, in.data(), chunk.size, out.data(),
                                    chunk.decoded_size, nullptr) == LIBDEFLATE_SUCCESS;
  }
  libdeflate_free_decompressor(decompressor);
  return ok;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  std::vector<Chunk> chunks;
  for (Chunk chunk; std::cin >> chunk.offset >> chunk.size >> chunk.decoded_size;) {
    chunks.push_back(chunk);
  }
  const int file = open(argv[1], O_RDONLY);
  std::atomic<size_t> next = 0;
  std::atomic<bool> failed = false;
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> threads(std::stoi(argv[2]));
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        if (!inflate_some(file, chunks, next)) failed = true;
      });
    }
  }
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return failed ? 1 : 0;
}
