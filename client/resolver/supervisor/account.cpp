#include "client/resolver/supervisor/account.hpp"

#include <fmt/core.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <utility>

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"

namespace larder::resolver {
namespace {

void drop_capabilities(std::uint64_t mask) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (::syscall(SYS_capget, &header, sets.data()) != 0) return;
  bool has_any = false;
  for (__user_cap_data_struct& word : sets) {
    const auto kept = ~static_cast<std::uint32_t>(std::exchange(mask, mask >> 32));
    has_any = has_any || (word.permitted & ~kept) != 0;
    word = {word.effective & kept, word.permitted & kept, word.inheritable & kept};
  }
  if (has_any && ::syscall(SYS_capset, &header, sets.data()) != 0)
    program::log("cannot drop capabilities: {}", errno_text());
}

}  // namespace

Account::Account(const std::string& user) {
  const passwd* record = ::getpwnam(user.c_str());
  uid_t number = 0;
  const auto [end, error] = std::from_chars(user.data(), user.data() + user.size(), number);
  if (record == nullptr && error == std::errc{} && end == user.data() + user.size()) record = ::getpwuid(number);
  if (record == nullptr) throw Error(fmt::format("there is no user '{}'; create it, or give --user another", user));
  name_ = record->pw_name;
  user_ = record->pw_uid;
  group_ = record->pw_gid;
}

void Account::become() const {
  if (::getuid() == user_ && ::geteuid() == user_) return;
  if (::initgroups(name_.c_str(), group_) != 0 || ::setresgid(group_, group_, group_) != 0 ||
      ::setresuid(user_, user_, user_) != 0) {
    throw Error(fmt::format("cannot become user '{}': {}; start as root, or leave out --user", name_, errno_text()));
  }
  ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

void drop_socket_capabilities() {
  std::uint64_t mask = 0;
  for (const int capability : {CAP_NET_ADMIN, CAP_NET_RAW, CAP_BPF, CAP_IPC_LOCK}) mask |= 1ULL << capability;
  drop_capabilities(mask);
}

void drop_all_capabilities() { drop_capabilities(UINT64_MAX); }

}  // namespace larder::resolver
