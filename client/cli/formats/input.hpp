#pragma once

#include <memory>
#include <optional>
#include <string>

#include "arena/support/base/bytes.hpp"

namespace larder::cli {

// A file or a pipe, read once from start to end in constant memory. Failures throw.
class Input {
 public:
  // Longer than the text of the largest message.
  static constexpr std::size_t kMaxLineBytes = 8 * kMiB;

  // "-" is standard input.
  explicit Input(const std::string& path);
  ~Input();

  // From here on, reads give the content of the gzip data, or the UTF-8 of the UTF-16.
  void decompress();
  void convert_from_utf16();

  // The next `size` bytes, or as many as are left. They are good until the next call.
  [[nodiscard]] Bytes peek(std::size_t size);
  Bytes take(std::size_t size);
  // Without its LF, CRLF or CR, and without a byte order mark.
  [[nodiscard]] std::optional<std::string_view> take_line();

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] std::uint64_t line_number() const noexcept { return line_number_; }
  // From 0 to 1; empty for a pipe.
  [[nodiscard]] std::optional<double> share_read() const noexcept;
  // Why the content ended early, if it did. Reads give what came before.
  [[nodiscard]] const std::string& damage() const noexcept { return damage_; }

  class Source;

 private:
  std::string name_;
  std::unique_ptr<Source> source_;
  std::uint64_t file_bytes_ = 0;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t line_number_ = 0;
  std::string damage_;
};

}  // namespace larder::cli
