#include "client/common/text/json_escape.hpp"

#include "arena/support/daemon/log.hpp"

namespace larder::text {

std::string json_escaped(std::string_view text) {
  std::string escaped;
  escaped.reserve(text.size());
  for (const char c : program::printable(text)) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace larder::text
