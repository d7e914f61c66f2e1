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

std::string shell_word(std::string_view word) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=+.,:/@%";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) return std::string(word);
  std::string quoted = "'";
  for (const char each : word) quoted += each == '\'' ? R"('\'')" : std::string(1, each);
  return quoted + "'";
}

}  // namespace

bool resembles_address(std::string_view typed) noexcept {
  const std::string_view address = typed.substr(0, typed.find('/'));
  const bool is_v6 = std::ranges::count(address, ':') > 1;
  return address.size() > 1 &&
         address.find_first_not_of(is_v6 ? "0123456789abcdefABCDEF:." : "0123456789.") == std::string_view::npos;
}

std::optional<Intent> guess_intent(std::string_view typed) {
  using Kind = Intent::Kind;
  if (text::parse_cidr(typed)) return Intent{Kind::address, std::string(typed), "is an address, not a name"};
  if (typed == "*" || typed == "*.") return Intent{Kind::everything, "", "is not a pattern here"};
  // A reverse name for a part of a network, such as 1.0/25.2.0.192.in-addr.arpa, has a slash (RFC 2317).
  if (lower_case(typed).find(".in-addr.arpa") != std::string::npos && !typed.starts_with('*')) return std::nullopt;

  const std::string_view host = host_of_url(typed);
  // Some programs write a subtree as ".example.com".
  const std::size_t wildcard = host.starts_with('.') ? 0 : host.rfind('*');
  const std::string_view zone = wildcard == std::string_view::npos ? host : host.substr(host.find('.', wildcard) + 1);
  if (zone.empty() || zone.starts_with('.')) return std::nullopt;
  if (zone != host) return Intent{Kind::subtree, std::string(zone), "is not a pattern here"};
  if (host == typed) return std::nullopt;
  return Intent{text::parse_cidr(host) ? Kind::address : Kind::name, std::string(host), "has more than a name"};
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

std::string TypedCommand::corrected(const std::string& typed, const Intent& intent) const {
  TypedCommand command = *this;
  std::vector<std::string>& words = command.words_;
  if (intent.kind != Intent::Kind::name) std::erase(words, "--subtree");
  auto place = std::ranges::find(words, typed);
  const bool is_mention = place != words.end() && place != words.begin() && place[-1] == "--mentions";
  place = words.erase(place - (is_mention ? 1 : 0), place == words.end() ? place : place + 1);

  std::vector<std::string> replacement{intent.text};
  if (intent.kind == Intent::Kind::subtree) replacement.emplace_back("--subtree");
  if (is_mention || intent.kind == Intent::Kind::address) replacement.insert(replacement.begin(), "--mentions");
  if (intent.kind == Intent::Kind::everything) replacement = {".", "--subtree"};
  words.insert(place, replacement.begin(), replacement.end());
  return command.text();
}

}  // namespace larder::cli
