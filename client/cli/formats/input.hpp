#pragma once

#include <memory>
#include <optional>
#include <string>

#include "arena/support/base/bytes.hpp"

namespace larder::cli {

// Reads a file or a pipe once, from start to end, in constant memory. Failures throw.
class Input {
 public:
  // This is longer than the text of the largest DNS message.
  static constexpr std::size_t kMaxLineBytes = 8 * kMiB;

  // The path "-" means standard input.
  explicit Input(const std::string& path);
  ~Input();

  // Makes later reads return the decompressed content. Requires that the next bytes are gzip data.
  void decompress();
  // If the next bytes start a UTF-16 file, makes later reads return its text as UTF-8, and returns true.
  bool convert_if_utf16();

  // These return the next `size` bytes, or as many as are left. The bytes are valid until the next call.
  [[nodiscard]] Bytes peek(std::size_t size);
  Bytes take(std::size_t size);
  // Returns the next line without its line end or a byte order mark, or nothing at the end of the input.
  [[nodiscard]] std::optional<std::string_view> take_line();

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] std::uint64_t line_number() const noexcept { return line_number_; }
  // Returns how much of the file has been read, from 0 to 1, or nothing for a pipe.
  [[nodiscard]] std::optional<double> share_read() const noexcept;
  // Returns why the gzip data or the UTF-16 ended early, or an empty string. Reads return what came before the damage.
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
