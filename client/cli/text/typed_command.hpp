#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace larder::cli {

// What someone probably meant by a text that stands where a name belongs.
struct Intent {
  enum class Kind { name, subtree, address, pattern };

  Kind kind = Kind::name;
  std::string text;  // This is the name, the address or the network. A pattern has no plain meaning, and so no text.

  // Completes a sentence that begins with what was typed.
  [[nodiscard]] std::string_view explanation() const noexcept;
};

// Returns the word, in quotes if a shell would change it.
[[nodiscard]] std::string shell_word(std::string_view word);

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

  [[nodiscard]] bool has(std::string_view flag) const noexcept;

  // Returns the command with other words in the place of `typed`, and of any --mentions before it or --subtree. The
  // other flags stay, since a purge without its --dry-run or its --tag would remove too much.
  [[nodiscard]] TypedCommand replacing(const std::string& typed, const std::vector<std::string>& replacement) const;

 private:
  std::vector<std::string> words_;
};

}  // namespace larder::cli
