#include "client/cli/formats/formats.hpp"

#include <algorithm>

#include "arena/scan/snapshot.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/base/text_file.hpp"
#include "arena/support/daemon/memory_guard.hpp"
#include "client/cli/formats/limits.hpp"
#include "client/cli/text/fields.hpp"
#include "client/cli/text/words.hpp"

namespace larder::cli {
namespace {

constexpr std::size_t kLengthBytes = 2;
// Detection reads this much, which is enough to see past the largest first message.
constexpr std::size_t kSniffBytes = 66 * kKiB;

bool is_capture(Bytes start) noexcept {
  if (start.size() < 4) return false;
  const auto is_magic = [](std::uint32_t word) {
    return word == 0xa1b2c3d4 || word == 0xa1b23c4d || word == 0x0a0d0d0a;
  };
  return is_magic(dns::read32(start.data())) || is_magic(load_unaligned<std::uint32_t>(start.data()));
}

// Returns whether the bytes are a length and then the header of a response to one question. Text never has such bytes.
bool starts_with_message(Bytes start) noexcept {
  return start.size() >= kLengthBytes + 6 && dns::read16(start.data()) >= dns::kHeaderBytes &&
         (dns::read16(start.data() + kLengthBytes + 2) & dns::flag::kResponse) != 0 &&
         dns::read16(start.data() + kLengthBytes + 4) == 1;
}

// Follows the lengths to a later response, so that a wire file is detected even if its first message is bad.
bool leads_to_message(Bytes start) noexcept {
  while (start.size() >= kLengthBytes && !starts_with_message(start)) {
    start = start.subspan(std::min(start.size(), kLengthBytes + dns::read16(start.data())));
  }
  return starts_with_message(start);
}

Format detect_text_format(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = trim(take_line(text));
    if (begins_with(line, kTextDumpMark)) return Format::text;
    if (begins_with(line, kUnboundDumpMark)) return Format::unbound;
    if (line.starts_with(kBindViewMark) || line.starts_with(kBindCacheMark) || begins_with(line, "$DATE")) {
      return Format::bind;
    }
    if (line.starts_with('{') || line.starts_with('[')) return Format::json;
    if (!line.empty() && line.front() != ';' && line.front() != '#') break;
  }
  return Format::zone;
}

void read_wire(Input& input, Sink& sink) {
  for (std::uint64_t number = 1; !input.peek(1).empty(); ++number) {
    const Bytes length = input.take(kLengthBytes);
    const std::size_t size = length.size() == kLengthBytes ? dns::read16(length.data()) : 1;
    const Bytes message = input.take(size);
    if (message.size() < size) {
      sink.fault(number, "the file ends within it");
    } else if (!sink.add(message, {number})) {
      sink.fault(number, "it is not a well-formed DNS response");
    }
  }
}

}  // namespace

Format detect_format(Input& input) {
  // A wire file whose first message has 8,075 bytes starts with gzip's magic number.
  if (as_text(input.peek(3)) == "\x1f\x8b\x08" && !starts_with_message(input.peek(8))) input.decompress();
  const Bytes start = input.peek(kSniffBytes);
  if (is_capture(start)) return Format::capture;
  if (arena::looks_like_snapshot(start)) throw Error(input.name() + " is a snapshot; use 'larder restore' for it");
  if (starts_with_message(start)) return Format::wire;
  refuse_other_formats(input, start);

  const bool has_zero_byte = std::find(start.begin(), start.end(), 0) != start.end();
  if (!input.convert_if_utf16() && has_zero_byte) {
    if (leads_to_message(start)) return Format::wire;
    throw Error(input.name() +
                " is not a wire file, a dump, a zone file or a capture; unpack it first if it is compressed with "
                "anything but gzip");
  }
  return detect_text_format(as_text(input.peek(kSniffBytes)));
}

std::string_view format_name(Format format) noexcept {
  constexpr std::array<std::string_view, 7> kNames = {"wire", "text", "json", "zone", "unbound", "bind", "pcap"};
  return kNames[static_cast<std::size_t>(format)];
}

std::string_view position_name(Format format) noexcept {
  if (format == Format::wire) return "message";
  return format == Format::capture ? "packet" : "line";
}

void read_format(Format format, Input& input, const std::string& origin, Sink& sink) {
  try {
    const program::MemoryGuard guard;
    switch (format) {
      case Format::wire: return read_wire(input, sink);
      case Format::text: return read_text_dump(input, sink);
      case Format::json: return read_json_dump(input, sink);
      case Format::zone: return read_zone(input, origin, sink);
      case Format::unbound: return read_unbound_dump(input, sink);
      case Format::bind: return read_bind_dump(input, sink);
      case Format::capture: return read_capture(input, sink);
    }
  } catch (const LimitExceeded& error) {
    throw Error(fmt::format("{}, line {}: {}", input.name(), input.line_number(), error.what()));
  } catch (const std::bad_alloc&) {
    throw Error(fmt::format("out of memory while reading {}; split the file, or raise the memory limit", input.name()));
  }
}

void write_wire(Bytes response, Output& out) {
  std::array<std::uint8_t, kLengthBytes> length;
  dns::write16(length.data(), response.size());
  out.write(as_text(length));
  out.write(as_text(response));
}

}  // namespace larder::cli
