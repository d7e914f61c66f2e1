// Recognizes files that people may well try to load, so that none is taken for a zone file or a wire file.
#include <fmt/core.h>

#include <array>

#include "arena/support/base/error.hpp"
#include "client/cli/formats/formats.hpp"

namespace larder::cli {
namespace {

using namespace std::string_view_literals;

struct OtherFormat {
  std::size_t offset;
  std::string_view magic;
  std::string_view name;
  std::string_view remedy;
};

constexpr std::string_view kUnpack = "unpack it first, since only gzip is read as it is";
constexpr std::string_view kCapture = "capture the responses with tcpdump, and load that";
constexpr std::string_view kCompileZone = "turn the zone into text with named-compilezone -j -f raw";

constexpr auto kOtherFormats = std::to_array<OtherFormat>({
    // A Frame Streams file starts with a control frame, which has a length, a type and then the content's type.
    {20, "protobuf:dnstap.Dnstap", "a dnstap file", kCapture},
    {0, "type: MESSAGE", "a dnstap file in YAML", kCapture},
    {1, "\145C-DNS", "a C-DNS file (RFC 8618)", "turn it into pcap with the compactor's inspector"},
    {0, "snoop\0\0\0"sv, "a snoop capture", "turn it into pcap with editcap"},
    {0, "\0\0\0\2\0\0\0\0"sv, "a zone in BIND's raw format", kCompileZone},
    {0, "\0\0\0\2\0\0\0\1"sv, "a zone in BIND's raw format", kCompileZone},
    {0, ";BIND LOG V9", "a BIND journal", kCompileZone},
    {0, "; main record cache dump", "a cache dump of PowerDNS Recursor", kCapture},
    {0, "; dnsdist's packet cache dump", "a cache dump of dnsdist", kCapture},
    {16, "\xde\xc0\xef\xbe", "an LMDB database, such as Knot Resolver's cache", kCapture},
    {0, "REDIS00", "a Redis or Valkey database", "load the output of 'unbound-control dump_cache' or 'larder dump'"},
    {0, "SQLite format 3", "an SQLite database", "export its records as a zone file"},
    {0, "\3757zXZ\0"sv, "compressed with xz", kUnpack},
    {0, "\x28\xb5\x2f\xfd", "compressed with zstd", kUnpack},
    {0, "\x04\x22\x4d\x18", "compressed with lz4", kUnpack},
    {4, "1AY&SY", "compressed with bzip2", kUnpack},
    {0, "PK\3\4", "a zip archive", kUnpack},
    {257, "ustar\0"sv, "a tar archive", kUnpack},
    {257, "ustar  \0"sv, "a tar archive", kUnpack},
});

}  // namespace

void refuse_other_formats(const Input& input, Bytes start) {
  for (const auto& [offset, magic, name, remedy] : kOtherFormats) {
    if (start.size() > offset && as_text(start).substr(offset).starts_with(magic)) {
      throw Error(fmt::format("{} is {}, which larder does not read; {}", input.name(), name, remedy));
    }
  }
}

}  // namespace larder::cli
