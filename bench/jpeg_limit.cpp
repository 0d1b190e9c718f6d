// Reading JPEG files and decoding them whole with libjpeg-turbo on all cores, and nothing else.
//
// Usage: jpeg_limit THREADS < paths. Prints the seconds taken.

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

// It needs <cstdio> before it.
#include <jpeglib.h>

namespace {

// libjpeg ends the program at a file that does not decode.
void decode_some(const std::vector<std::string>& paths, std::atomic<size_t>& next) {
  jpeg_decompress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&info);
  std::vector<unsigned char> in(1 << 24);
  std::vector<unsigned char> out;
  for (size_t i = next++; i < paths.size(); i = next++) {
    const int file = open(paths[i].c_str(), O_RDONLY);
    const ssize_t size = read(file, in.data(), in.size());
    close(file);
    jpeg_mem_src(&info, in.data(), std::max<ssize_t>(0, size));
    jpeg_read_header(&info, TRUE);
    jpeg_start_decompress(&info);
    const size_t line = size_t{info.output_width} * info.output_components;
    out.resize(std::max(out.size(), line * info.output_height));
    while (info.output_scanline < info.output_height) {
      unsigned char* row = &out[info.output_scanline * line];
      jpeg_read_scanlines(&info, &row, 1);
    }
    jpeg_finish_decompress(&info);
  }
  jpeg_destroy_decompress(&info);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::vector<std::string> paths;
  for (std::string path; std::getline(std::cin, path);) paths.push_back(path);
  std::atomic<size_t> next = 0;
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> threads(std::stoi(argv[1]));
    for (std::jthread& thread : threads) thread = std::jthread([&] { decode_some(paths, next); });
  }
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}
