#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace larder::cli {

// What someone probably meant by a text that stands where a name belongs.
struct Intent {
  enum class Kind { name, subtree, address, everything };

  Kind kind = Kind::name;
  std::string text;              // This is the name, the address or the network.
  std::string_view explanation;  // This completes "'TEXT' ...".
};

// Returns whether the text is an address or a network, even a mistyped one. No top-level domain is a number.
[[nodiscard]] bool resembles_address(std::string_view typed) noexcept;

// Recognizes a URL, a host with a port, an address, a network and a wildcard. Returns nothing for an ordinary name.
[[nodiscard]] std::optional<Intent> guess_intent(std::string_view typed);

// Holds the words of the command line, so that a message can repeat it or correct it.
class TypedCommand {
 public:
  TypedCommand() = default;
  TypedCommand(int argc, const char* const* argv);

  // Returns the command, quoted for a shell.
  [[nodiscard]] std::string text() const;

  // Returns the command with `intent` in the place of `typed`, which is its NAME or a value of --mentions. The other
  // flags stay, since a purge without its --dry-run or its --tag would remove too much.
  [[nodiscard]] std::string corrected(const std::string& typed, const Intent& intent) const;

 private:
  std::vector<std::string> words_;
};

}  // namespace larder::cli
