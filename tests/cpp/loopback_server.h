#pragma once

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>

#include "core/base.h"

namespace batchmill {

/// Gives each connection on loopback the answer to its request, and closes it.
class LoopbackServer {
 public:
  explicit LoopbackServer(std::function<std::string(const std::string& request)> respond) {
    setenv("no_proxy", "127.0.0.1", 1);
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    EXPECT_EQ(bind(socket_, generic, size), 0);
    listen(socket_, 4);
    getsockname(socket_, generic, &size);
    origin_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::thread([this, respond = std::move(respond)] {
      for (;;) {
        const int client = accept(socket_, nullptr, nullptr);
        if (client < 0) return;
        std::array<char, 4096> request{};
        recv(client, request.data(), request.size() - 1, 0);
        const std::string answer = respond(request.data());
        send(client, answer.data(), answer.size(), MSG_NOSIGNAL);
        close(client);
      }
    });
  }
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;

  ~LoopbackServer() {
    shutdown(socket_, SHUT_RDWR);
    thread_.join();
    close(socket_);
  }

  const std::string& origin() const { return origin_; }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::string origin_;
  std::thread thread_;
};

inline std::string answer(int status, int length, std::string_view body,
                          std::string_view range = "") {
  return fmt::format(
      "HTTP/1.1 {} X\r\nConnection: close\r\nContent-Length: {}\r\nContent-Range: {}\r\n\r\n{}",
      status, length, range, body);
}

}  // namespace batchmill
