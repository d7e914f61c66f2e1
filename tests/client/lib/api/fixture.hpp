// What the tests of the public API stand on. It uses none of larder's own code.
#pragma once

#include <doctest/doctest.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace api_test {

using Message = std::vector<std::uint8_t>;

inline constexpr std::uint32_t kTimeoutMs = 30'000;

// A query for the address of a name of one label.
inline Message query_for(const std::string& label, std::uint8_t id = 1) {
  const std::string name = static_cast<char>(label.size()) + label;
  Message query{0, id, 0x01, 0, 0, 1, 0, 0, 0, 0, 0, 0};
  for (const std::uint8_t byte : name + std::string("\0\0\1\0\1", 5)) query.push_back(byte);
  return query;
}

// Its response: 192.0.2.1 to 192.0.2.`count`.
inline Message response_to(Message message, std::uint8_t ttl = 200, std::uint8_t count = 1) {
  message.at(2) = 0x81;
  message.at(3) = 0x80;
  message.at(7) = count;
  for (std::uint8_t host = 1; host <= count; ++host) {
    for (const std::uint8_t byte : Message{0xc0, 12, 0, 1, 0, 1, 0, 0, 0, ttl, 0, 4, 192, 0, 2, host}) {
      message.push_back(byte);
    }
  }
  return message;
}

// The TTL of a reply with one address, if that is below 256.
inline std::uint8_t ttl_of(std::span<const std::uint8_t> reply) { return reply[reply.size() - 7]; }

// Whether `reply` is response_to(query), whatever its TTL has come down to.
inline bool is_reply_to(std::span<const std::uint8_t> reply, const Message& query) {
  return reply.size() > query.size() && Message(reply.begin(), reply.end()) == response_to(query, ttl_of(reply));
}

template <typename Condition>
void wait_until(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(kTimeoutMs);
  while (!condition()) {
    REQUIRE(std::chrono::steady_clock::now() < deadline);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

// A cache directory, and once started, a larderd on it.
class Larderd {
 public:
  Larderd() { REQUIRE(mkdtemp(directory_.data()) != nullptr); }
  Larderd(const Larderd&) = delete;
  ~Larderd() {
    kill();
    for (const char* file : {"/arena", "/control", "/lock"}) unlink((directory_ + file).c_str());
    rmdir(directory_.c_str());
  }

  [[nodiscard]] const std::string& directory() const { return directory_; }

  void start() {
    pid_ = fork();
    REQUIRE(pid_ >= 0);
    if (pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      execl(LARDERD, "larderd", "--size", "8M", "--dir", directory_.c_str(), nullptr);
      _exit(1);
    }
    wait_until([&] { return access((directory_ + "/control").c_str(), F_OK) == 0; });
  }

  void pause() const {
    ::kill(pid_, SIGSTOP);
    waitpid(pid_, nullptr, WUNTRACED);
  }

  void kill() {
    if (pid_ <= 0) return;
    ::kill(pid_, SIGKILL);
    waitpid(std::exchange(pid_, 0), nullptr, 0);
  }

 private:
  std::string directory_ = "/dev/shm/larder-test-XXXXXX";
  pid_t pid_ = 0;
};

}  // namespace api_test
