#include "formats/file_threads.h"

#include <algorithm>

#include "core/executor.h"
#include "core/held_messages.h"

namespace batchmill {

void for_each_file(size_t begin, size_t end, bool remote, const std::function<void(size_t)>& work,
                   int local_threads) {
  constexpr int kRemoteThreads = 32;
  const int threads = remote ? kRemoteThreads : local_threads;
  std::vector<HeldMessages> messages(end - std::min(begin, end));
  parallel_for(std::ssize(messages), threads, [&](int64_t i) {
    threads > 1 ? messages[i].collect([&] { work(begin + i); }) : work(begin + i);
  });
  for (const HeldMessages& held : messages) held.pass_on();
}

}  // namespace batchmill
