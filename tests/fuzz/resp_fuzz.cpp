// Fuzzes what a client of larder-cachedb sends, first through the parser alone and then through a whole session.
#include <cstdlib>

#include "client/cachedb/resp.hpp"
#include "client/cachedb/session.hpp"

namespace larder::cachedb {
namespace {

void insist(bool holds) {
  if (!holds) std::abort();
}

// Checks that a request has only one encoding, and that no prefix of it is a whole request.
void check_parser(std::string_view input) {
  const Request request = parse_request(input);
  if (request.status == Request::Status::partial) insist(input.size() < kMaxRequestBytes);
  if (request.status != Request::Status::whole) return;

  std::string written = "*" + std::to_string(request.word_count) + "\r\n";
  for (std::size_t i = 0; i < request.word_count; ++i) reply_string(written, request.words[i]);
  insist(written == input.substr(0, request.bytes));
  for (const std::size_t size : {request.bytes - 1, request.bytes / 2, input.back() % request.bytes}) {
    insist(parse_request(input.substr(0, size)).status == Request::Status::partial);
  }
}

std::string replies_to(std::string_view input, std::size_t piece_bytes) {
  static Store store(arena::CacheDir("/dev/null/no-cache"));
  Session session(store, 1);
  std::string pending;
  std::string replies;
  for (std::size_t at = 0; at < input.size(); at += piece_bytes) {
    pending += input.substr(at, piece_bytes);
    std::string out;
    do {
      out.clear();
      pending.erase(0, session.run(pending, out));
      replies += out;
    } while (!out.empty());
  }
  return replies;
}

}  // namespace
}  // namespace larder::cachedb

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace cachedb = larder::cachedb;
  const std::string_view input = larder::as_text({data, size});
  cachedb::check_parser(input);
  // The result must not depend on where the stream is split.
  cachedb::insist(cachedb::replies_to(input, size) == cachedb::replies_to(input, 1 + size % 13));
  return 0;
}
