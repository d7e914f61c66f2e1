#include "client/cli/formats/input.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <iconv.h>
#include <sys/stat.h>

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "arena/support/base/error.hpp"
#include "arena/support/base/fd.hpp"

namespace larder::cli {

// A buffered stream of bytes. The kinds below stack on each other.
class Input::Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // All that is buffered, which is at least `size` bytes unless the stream has ended.
  Bytes at_least(std::size_t size) {
    if (end_ - begin_ < size && !ended_) refill(size);
    return {buffer_.data() + begin_, end_ - begin_};
  }
  void consume(std::size_t size) noexcept { begin_ += size; }

 private:
  // Returns 0 at the end.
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

class GzipSource final : public Input::Source {
 public:
  GzipSource(std::unique_ptr<Source> packed, std::string& damage) : packed_(std::move(packed)), damage_(damage) {
    constexpr int kGzipWindow = 16 + MAX_WBITS;
    if (inflateInit2(&stream_, kGzipWindow) != Z_OK) throw std::bad_alloc();
  }
  ~GzipSource() override { inflateEnd(&stream_); }

 private:
  std::size_t produce(MutableBytes out) override {
    stream_.next_out = out.data();
    stream_.avail_out = static_cast<uInt>(out.size());
    while (stream_.avail_out == out.size() && damage_.empty()) {
      const Bytes in = packed_->at_least(1);
      if (between_members_ && (in.empty() || in[0] == 0)) break;  // Zeroes are padding, as to gzip itself.
      stream_.next_in = in.data();
      stream_.avail_in = static_cast<uInt>(in.size());
      const int status = inflate(&stream_, Z_NO_FLUSH);
      packed_->consume(in.size() - stream_.avail_in);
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

  std::unique_ptr<Source> packed_;
  std::string& damage_;
  z_stream stream_{};
  bool between_members_ = false;
};

class Utf16Source final : public Input::Source {
 public:
  Utf16Source(std::unique_ptr<Source> wide, std::string& damage)
      : wide_(std::move(wide)), damage_(damage), converter_(iconv_open("UTF-8", "UTF-16")) {
    if (reinterpret_cast<std::intptr_t>(converter_) == -1) throw os_error("cannot convert from UTF-16");
  }
  ~Utf16Source() override { iconv_close(converter_); }

 private:
  std::size_t produce(MutableBytes out) override {
    const Bytes in = wide_->at_least(8);
    if (in.empty()) return 0;
    char* from = const_cast<char*>(as_text(in).data());
    char* to = reinterpret_cast<char*>(out.data());
    std::size_t in_left = in.size();
    std::size_t out_left = out.size();
    iconv(converter_, &from, &in_left, &to, &out_left);
    wide_->consume(in.size() - in_left);
    if (in_left == in.size()) damage_ = "the UTF-16 text is damaged";
    return out.size() - out_left;
  }

  std::unique_ptr<Source> wide_;
  std::string& damage_;
  iconv_t converter_;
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

void Input::convert_from_utf16() { source_ = std::make_unique<Utf16Source>(std::move(source_), damage_); }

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
    length =
        std::find_if(text.begin() + length, text.end(), [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
  } while (length == text.size());
  // The last line of damaged data may be cut, and yet look whole.
  if (text.empty() || (length == text.size() && !damage_.empty())) return std::nullopt;

  text = as_text(take(length + (as_text(peek(length + 2)).substr(length) == "\r\n" ? 2 : 1))).substr(0, length);
  ++line_number_;
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return text;
}

std::optional<double> Input::share_read() const noexcept {
  if (file_bytes_ == 0) return std::nullopt;
  return std::min(1.0, static_cast<double>(bytes_read_) / static_cast<double>(file_bytes_));
}

}  // namespace larder::cli
