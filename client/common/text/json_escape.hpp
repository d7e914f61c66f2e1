#pragma once

#include <string>
#include <string_view>

namespace larder::text {

// Returns `text` as it is written between the quotes of a JSON string. Whoever parses the JSON gets \DDD in place of
// each byte of a control character or of invalid UTF-8, so the result is safe to print.
[[nodiscard]] std::string json_escaped(std::string_view text);

}  // namespace larder::text
