#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "arena/support/base/fd.hpp"
#include "bench/adapters/key_value_store.hpp"

namespace larder::bench {
namespace {

// Speaks memcached's text protocol. One get fetches all the keys of a batch, and sets ask for no reply.
class Memcached final : public KeyValueStore {
 public:
  explicit Memcached(const std::string& path) : socket_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_un address{AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      throw os_error("cannot connect to memcached at '" + path + "'");
    }
  }

  void flush() override {
    output_ += "mn\r\n";
    send();
    if (const std::string_view line = take_line(); line != "MN") throw Error("memcached: " + std::string(line));
  }

 private:
  void get(std::span<const std::string> keys) override {
    output_ += "get";
    for (const std::string& key : keys) output_.append(" ").append(key);
    output_ += "\r\n";
    send();
    std::size_t key = 0;
    // Each hit is "VALUE key flags size", then the value on a line of its own.
    for (std::string_view line = take_line(); line != "END"; line = take_line(), ++key) {
      if (!line.starts_with("VALUE ")) throw Error("memcached: " + std::string(line));
      const std::string_view name = line.substr(6, line.find(' ', 6) - 6);
      while (key < keys.size() && keys[key] != name) ++key;
      if (key == keys.size()) throw Error("memcached sent a key that was not asked for");
      std::size_t size = 0;
      std::from_chars(line.data() + line.rfind(' ') + 1, line.data() + line.size(), size);
      while (unread_.size() < size + 2) receive();
      found(key, text_bytes(take(size)));
    }
  }

  void put(const std::string& key, Bytes value, Seconds ttl) override {
    fmt::format_to(std::back_inserter(output_), "set {} 0 {} {} noreply\r\n", key, ttl, value.size());
    output_.append(as_text(value)).append("\r\n");
    if (output_.size() > 64 * kKiB) send();
  }

  void send() {
    if (::write(socket_.get(), output_.data(), output_.size()) != std::ssize(output_)) throw os_error("memcached");
    output_.clear();
  }

  void receive() {
    const std::size_t kept = unread_.size();
    if (kept > 0) std::memmove(input_.data(), unread_.data(), kept);
    const ssize_t received = ::read(socket_.get(), input_.data() + kept, input_.size() - kept);
    if (received <= 0) throw Error("memcached closed the connection");
    unread_ = {input_.data(), kept + received};
  }

  std::string_view take(std::size_t size) noexcept {
    const std::string_view taken = unread_.substr(0, size);
    unread_.remove_prefix(size + 2);
    return taken;
  }

  std::string_view take_line() {
    while (unread_.find("\r\n") == std::string_view::npos) receive();
    return take(unread_.find("\r\n"));
  }

  Fd socket_;
  std::string output_;
  std::vector<char> input_ = std::vector<char>(128 * kKiB);
  std::string_view unread_;
};

}  // namespace

std::unique_ptr<CacheAdapter> connect_memcached(const std::string& socket) {
  return std::make_unique<Memcached>(socket);
}

}  // namespace larder::bench
