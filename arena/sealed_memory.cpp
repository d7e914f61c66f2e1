#include "arena/sealed_memory.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "arena/support/base/error.hpp"

namespace larder::arena {

Fd SealedMemory::create(const char* name, std::size_t bytes, const std::string& what) {
  Fd fd(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!fd || fallocate(fd.get(), 0, 0, static_cast<off_t>(bytes)) != 0 ||
      fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw os_error("cannot make " + what);
  }
  return fd;
}

SealedMemory::SealedMemory(int fd, std::size_t bytes, const std::string& what, Pages pages)
    : memory_(nullptr, {bytes}) {
  // Any other kind of file could raise SIGBUS, by shrinking or by having a hole on hugetlbfs.
  const int seals = fcntl(fd, F_GET_SEALS);
  struct stat status = {};
  struct statfs filesystem = {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(fd, &status) != 0 ||
      status.st_size != static_cast<off_t>(bytes) || fstatfs(fd, &filesystem) != 0 ||
      filesystem.f_type != TMPFS_MAGIC) {
    throw Error(what + " is not a sealed memfd of " + std::to_string(bytes) + " bytes");
  }
  const int flags = MAP_SHARED | (pages == Pages::at_once ? MAP_POPULATE : 0);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
  if (memory == MAP_FAILED) throw os_error("cannot map " + what);
  memory_.reset(static_cast<std::uint8_t*>(memory));
}

void SealedMemory::Unmap::operator()(std::uint8_t* memory) const noexcept { munmap(memory, bytes); }

}  // namespace larder::arena
