#include "client/cli/text/typed_command.hpp"

#include <algorithm>

#include "client/cli/text/words.hpp"
#include "client/common/text/cidr.hpp"

namespace larder::cli {
namespace {

// Returns the host of "scheme://user@host:port/path", where every other part may be missing.
std::string_view host_of_url(std::string_view url) noexcept {
  if (const std::size_t scheme = url.find("://"); scheme != std::string_view::npos) url.remove_prefix(scheme + 3);
  url = url.substr(0, url.find_first_of("/?#"));
  url.remove_prefix(url.rfind('@') + 1);
  return url.starts_with('[') ? url.substr(1, url.find(']') - 1) : url.substr(0, url.find(':'));
}

}  // namespace

std::string_view Intent::explanation() const noexcept {
  switch (kind) {
    case Kind::name: return "has more than a name";
    case Kind::address: return "is an address, not a name";
    default: return "is not a pattern here";
  }
}

std::string shell_word(std::string_view word) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=+.,:/@%";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) return std::string(word);
  std::string quoted = "'";
  for (const char each : word) quoted += each == '\'' ? R"('\'')" : std::string(1, each);
  return quoted + "'";
}

bool resembles_address(std::string_view typed) noexcept {
  const std::string_view address = typed.substr(0, typed.find('/'));
  const bool is_v6 = std::ranges::count(address, ':') > 1;
  return address.size() > 1 &&
         address.find_first_not_of(is_v6 ? "0123456789abcdefABCDEF:." : "0123456789.") == std::string_view::npos;
}

std::optional<Intent> guess_intent(std::string_view typed) {
  using Kind = Intent::Kind;
  if (text::parse_cidr(typed)) return Intent{Kind::address, std::string(typed)};
  // A reverse name for a part of a network, such as 1.0/25.2.0.192.in-addr.arpa, has a slash (RFC 2317).
  const std::string_view host =
      lower_case(typed).find(".in-addr.arpa") != std::string::npos ? typed : host_of_url(typed);
  // Some programs write a subtree as ".example.com" or "*example.com".
  const std::string_view zone = host.substr(std::min(host.find_first_not_of("*."), host.size()));
  if (zone.empty() ? host.starts_with('*') : zone.find('*') != std::string_view::npos) return Intent{Kind::pattern};
  if (zone.empty() || zone == typed) return std::nullopt;
  if (zone != host) return Intent{Kind::subtree, std::string(zone)};
  return Intent{text::parse_cidr(host) ? Kind::address : Kind::name, std::string(host)};
}

TypedCommand::TypedCommand(int argc, const char* const* argv) {
  for (const std::string_view word : std::span(argv, argc).subspan(1)) {
    // "--flag=value" becomes two words, so that each value is a word of its own.
    const std::size_t equals = word.starts_with("--") ? word.find('=') : std::string_view::npos;
    words_.emplace_back(word.substr(0, equals));
    if (equals != std::string_view::npos) words_.emplace_back(word.substr(equals + 1));
  }
}

std::string TypedCommand::text() const {
  std::string text = "larder";
  for (const std::string& word : words_) text += ' ' + shell_word(word);
  return text;
}

bool TypedCommand::has(std::string_view flag) const noexcept { return std::ranges::count(words_, flag) != 0; }

TypedCommand TypedCommand::replacing(const std::string& typed, const std::vector<std::string>& replacement) const {
  TypedCommand command;
  std::vector<std::string>& words = command.words_;
  for (const std::string& word : words_) {
    if (word == typed) {
      if (!words.empty() && words.back() == "--mentions") words.pop_back();
      words.insert(words.end(), replacement.begin(), replacement.end());
    } else if (word != "--subtree") {
      words.push_back(word);
    }
  }
  return command;
}

}  // namespace larder::cli
