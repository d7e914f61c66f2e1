#include "client/cli/formats/input.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "arena/support/base/error.hpp"
#include "arena/support/base/fd.hpp"
#include "arena/support/base/text_file.hpp"

namespace larder::cli {

// A Source is a buffered stream of bytes. One kind reads the file, and each other kind decodes another Source.
class Input::Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // Returns all that is buffered, which is at least `size` bytes unless the stream has ended.
  Bytes at_least(std::size_t size) {
    if (end_ - begin_ < size && !ended_) refill(size);
    return {buffer_.data() + begin_, end_ - begin_};
  }
  void consume(std::size_t size) noexcept { begin_ += size; }

 private:
  // Writes more bytes to `out` and returns their number, which is 0 at the end.
  virtual std::size_t produce(MutableBytes out) = 0;

  void refill(std::size_t size) {
    constexpr std::size_t kChunkBytes = 256 * kKiB;
    if (begin_ != 0) std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    buffer_.resize(std::max(buffer_.size(), size + kChunkBytes));
    while (end_ < size && !ended_) {
      const std::size_t produced = produce(MutableBytes(buffer_).subspan(end_));
      end_ += produced;
      ended_ = produced == 0;
    }
  }

  std::vector<std::uint8_t> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool ended_ = false;
};

namespace {

class FileSource final : public Input::Source {
 public:
  FileSource(Fd fd, const std::string& name, std::uint64_t& bytes_read)
      : fd_(std::move(fd)), name_(name), bytes_read_(bytes_read) {}

 private:
  std::size_t produce(MutableBytes out) override {
    const ssize_t size = TEMP_FAILURE_RETRY(::read(fd_.get(), out.data(), out.size()));
    if (size < 0) throw os_error("cannot read " + name_);
    bytes_read_ += size;
    return size;
  }

  Fd fd_;
  const std::string& name_;
  std::uint64_t& bytes_read_;
};

// This calls inflate() and not gzread(). The format is known only after the first bytes have been read, and a pipe
// cannot give those back for gzread() to read again.
class GzipSource final : public Input::Source {
 public:
  GzipSource(std::unique_ptr<Source> compressed, std::string& damage)
      : compressed_(std::move(compressed)), damage_(damage) {
    constexpr int kGzipWindow = 16 + MAX_WBITS;
    if (inflateInit2(&stream_, kGzipWindow) != Z_OK) throw std::bad_alloc();
  }
  ~GzipSource() override { inflateEnd(&stream_); }

 private:
  std::size_t produce(MutableBytes out) override {
    stream_.next_out = out.data();
    stream_.avail_out = static_cast<uInt>(out.size());
    while (stream_.avail_out == out.size() && damage_.empty()) {
      const Bytes in = compressed_->at_least(1);
      if (between_members_ && (in.empty() || in[0] == 0)) break;  // Like gzip, ignore trailing zeroes.
      stream_.next_in = in.data();
      stream_.avail_in = static_cast<uInt>(in.size());
      const int status = inflate(&stream_, Z_NO_FLUSH);
      compressed_->consume(in.size() - stream_.avail_in);
      if (status == Z_MEM_ERROR) throw std::bad_alloc();
      between_members_ = status == Z_STREAM_END;
      if (between_members_) {
        inflateReset(&stream_);
      } else if (status != Z_OK) {
        damage_ = status == Z_BUF_ERROR ? "the gzip data is cut short" : "the gzip data is damaged";
      }
    }
    return out.size() - stream_.avail_out;
  }

  std::unique_ptr<Source> compressed_;
  std::string& damage_;
  z_stream stream_{};
  bool between_members_ = false;
};

class Utf16Source final : public Input::Source {
 public:
  Utf16Source(std::unique_ptr<Source> utf16, std::string& damage) : utf16_(std::move(utf16)), damage_(damage) {}

 private:
  std::size_t produce(MutableBytes out) override {
    const Bytes in = utf16_->at_least(8);
    if (in.empty()) return 0;
    Bytes rest = in;
    const std::size_t size = decoder_.decode(rest, out);
    utf16_->consume(in.size() - rest.size());
    if (rest.size() == in.size()) damage_ = "the UTF-16 text is damaged";
    return size;
  }

  std::unique_ptr<Source> utf16_;
  std::string& damage_;
  Utf16Decoder decoder_;
};

}  // namespace

Input::Input(const std::string& path) : name_(path == "-" ? "standard input" : path) {
  Fd fd(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (!fd || fstat(fd.get(), &status) != 0) throw os_error("cannot read " + name_);
  if (S_ISREG(status.st_mode)) file_bytes_ = status.st_size;
  source_ = std::make_unique<FileSource>(std::move(fd), name_, bytes_read_);
}

Input::~Input() = default;

void Input::decompress() { source_ = std::make_unique<GzipSource>(std::move(source_), damage_); }

bool Input::convert_if_utf16() {
  if (!is_utf16(peek(2))) return false;
  source_ = std::make_unique<Utf16Source>(std::move(source_), damage_);
  return true;
}

Bytes Input::peek(std::size_t size) {
  const Bytes buffered = source_->at_least(size);
  return buffered.first(std::min(size, buffered.size()));
}

Bytes Input::take(std::size_t size) {
  const Bytes bytes = peek(size);
  source_->consume(bytes.size());
  return bytes;
}

std::optional<std::string_view> Input::take_line() {
  std::string_view text;
  std::size_t length = 0;
  do {
    if (length > kMaxLineBytes) {
      throw Error(fmt::format("{}, line {}: it is longer than 8 MiB, which no record is", name_, line_number_ + 1));
    }
    text = as_text(source_->at_least(length + 2));
    if (text.size() == length) break;
    length += find_line_end(text.substr(length));
  } while (length == text.size());
  // The last line of damaged data is dropped, since it may be cut short and still look whole.
  if (text.empty() || (length == text.size() && !damage_.empty())) return std::nullopt;

  const std::string_view with_line_end = as_text(peek(length + 2));
  std::string_view rest = with_line_end;
  const std::string_view line = larder::take_line(rest);
  source_->consume(with_line_end.size() - rest.size());
  ++line_number_;
  return line;
}

std::optional<double> Input::share_read() const noexcept {
  if (file_bytes_ == 0) return std::nullopt;
  return std::min(1.0, static_cast<double>(bytes_read_) / static_cast<double>(file_bytes_));
}

}  // namespace larder::cli
