#pragma once

#include "client/resolver/framing.hpp"

namespace larder::resolver {

// Turns the plain bytes of one connection into queries, and replies into bytes. It touches neither TLS nor a socket.
class Session {
 public:
  // What a session needs of its connection.
  class Connection {
   public:
    // Returns false if the message is no query. Otherwise add_reply() gets the same `stream`, possibly at once.
    virtual bool ask(Bytes message, std::int32_t stream) = 0;
    // While this is true, the session should hold further queries back if it can.
    [[nodiscard]] virtual bool congested() const noexcept = 0;
    // The session appends what it sends to this.
    [[nodiscard]] virtual std::vector<std::uint8_t>& output() noexcept = 0;
    // With TLS, later output goes into another record.
    virtual void end_record() = 0;
    virtual void count_bad_request() noexcept = 0;

   protected:
    ~Connection() = default;
  };

  virtual ~Session() = default;

  // Returns how many bytes it has consumed.
  virtual std::size_t receive(Bytes input) = 0;
  virtual void add_reply(std::int32_t stream, Bytes reply) = 0;
  // Moves what it can to the connection's output.
  virtual void flush() {}
  // These tell the client that the connection will end soon, and that it ends now.
  virtual void announce_end() {}
  virtual void end() {}

  // Returns the bytes of the replies that it cannot move to the output yet.
  [[nodiscard]] virtual std::size_t held_bytes() const noexcept { return 0; }
  // Once this is true, it takes no more input.
  [[nodiscard]] virtual bool has_ended() const noexcept = 0;
};

// Serves DNS over TCP or TLS (RFC 7766 and 7858).
class FramedSession final : public Session {
 public:
  explicit FramedSession(Connection& connection) noexcept : connection_(connection) {}

  std::size_t receive(Bytes input) override {
    const std::size_t used = for_each_frame(input, [&](Bytes message) {
      has_ended_ = !connection_.ask(message, 0);
      return !has_ended_ && !connection_.congested();
    });
    return has_ended_ ? input.size() : used;
  }
  void add_reply(std::int32_t, Bytes reply) override { append_frame(connection_.output(), reply); }
  [[nodiscard]] bool has_ended() const noexcept override { return has_ended_; }

 private:
  Connection& connection_;
  bool has_ended_ = false;
};

}  // namespace larder::resolver
