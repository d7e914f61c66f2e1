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

#include "arena/support/base/error.hpp"
#include "arena/support/daemon/log.hpp"

namespace larder::resolver {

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

void drop_net_admin_capability() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  __user_cap_data_struct& word = sets[CAP_TO_INDEX(CAP_NET_ADMIN)];
  constexpr std::uint32_t kMask = CAP_TO_MASK(CAP_NET_ADMIN);
  if (::syscall(SYS_capget, &header, sets.data()) != 0 || (word.permitted & kMask) == 0) return;
  word = {.effective = word.effective & ~kMask,
          .permitted = word.permitted & ~kMask,
          .inheritable = word.inheritable & ~kMask};
  if (::syscall(SYS_capset, &header, sets.data()) != 0) program::log("cannot drop CAP_NET_ADMIN: {}", errno_text());
}

}  // namespace larder::resolver
