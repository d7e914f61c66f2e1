// The rules that every form of block list is translated into.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <string>
#include <vector>

namespace larder::resolver {

// What a rule does to the names that it covers. A later action overrides an earlier one, except that between `block`
// and `pass` the more specific rule wins, as it does in dnsmasq, Unbound and RPZ.
enum class Action : std::uint8_t {
  block,
  pass,
  allow,            // This is AdGuard's @@.
  important_block,  // These two have AdGuard's $important.
  important_allow,
  operator_allow,  // This is any rule of an allow list.
};

[[nodiscard]] constexpr bool is_block(Action action) noexcept {
  return action == Action::block || action == Action::important_block;
}

// Which names a rule covers: its own, those below it, or both.
enum class Scope : std::uint8_t { exact = 1, below = 2, subtree = 3 };

// Some lines cancel a rule that is written elsewhere, but only one of their own form.
enum class Form : std::uint8_t { other, adguard, unbound_redirect };

// A rule for one name.
struct Rule {
  Action action = Action::block;
  Scope scope = Scope::subtree;
  Form form = Form::other;
};

// A rule for all names that match a wildcard pattern.
struct Pattern {
  static constexpr char kStart = '.';
  static constexpr char kEnd = '^';

  // This is matched against a name in lower case between kStart and kEnd, such as ".www.example.com^". It ends in kEnd,
  // and each * in it stands for any text.
  std::string glob;
  Action action = Action::block;
  std::vector<std::string> spared_zones;  // The rule does not cover these subtrees, which are in wire form.

  auto operator<=>(const Pattern&) const = default;
};

// Finds the rule that wins among those that cover one name.
class Winner {
 public:
  // Says where a rule is kept. One of the two pointers is set.
  struct Origin {
    const Pattern* pattern = nullptr;
    const std::uint64_t* packed_rule = nullptr;
    std::size_t labels_below = 0;  // The name has this many more labels than the packed rule's name.
    Scope scope = Scope::subtree;
  };

  // A rule with a greater `specificity` covers fewer names. Between equals, an exception wins.
  void offer(Action action, std::size_t specificity, const Origin& origin) noexcept {
    const Strength strength{std::max(action, Action::pass), specificity + 1, action};
    if (strength <= strongest_) return;
    strongest_ = strength;
    origin_ = origin;
  }
  [[nodiscard]] bool exists() const noexcept { return strongest_.specificity != 0; }
  [[nodiscard]] Action action() const noexcept { return strongest_.action; }
  [[nodiscard]] const Origin& origin() const noexcept { return origin_; }

 private:
  struct Strength {
    Action rank{};
    std::size_t specificity = 0;
    Action action{};

    auto operator<=>(const Strength&) const = default;
  };

  Strength strongest_;
  Origin origin_;
};

}  // namespace larder::resolver
