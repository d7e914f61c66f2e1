// Reads a query from stdin, and writes the cache's reply to stdout. Exits with 1 if there is none.
#include <array>
#include <cstdio>
#include <larder/larder.hpp>

int main() {
  std::array<std::uint8_t, LARDER_MAX_REPLY_SIZE> buffer{};
  const std::size_t size = std::fread(buffer.data(), 1, buffer.size(), stdin);

  larder::Cache cache;
  const auto lookup = cache.answer({buffer.data(), size}, larder::Transport::tcp, buffer);
  std::fwrite(lookup.reply().data(), 1, lookup.reply().size(), stdout);
  return lookup.hit() ? 0 : 1;
}
