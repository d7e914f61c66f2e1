#include "arena/mapping.hpp"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>
#include <fstream>
#include <sstream>

#include "arena/page_size.hpp"
#include "arena/support/base/error.hpp"
#include "arena/support/base/file_id.hpp"

namespace larder::arena {
namespace ipc = boost::interprocess;
namespace {

// Huge pages need an aligned address, and Boost takes whatever address mmap gives. So this reserves an aligned range
// for Boost to map over.
void* reserve_aligned(std::size_t bytes, std::size_t alignment, const std::string& path) {
  const std::size_t wanted = round_up(bytes, ipc::mapped_region::get_page_size());
  void* reserved = mmap(nullptr, wanted + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reserved == MAP_FAILED) throw os_error("no address space to map '" + path + "'");
  const auto address = reinterpret_cast<std::uintptr_t>(reserved);
  const std::size_t lead = round_up(address, alignment) - address;
  auto* aligned = static_cast<std::uint8_t*>(reserved) + lead;
  if (lead != 0) munmap(reserved, lead);
  munmap(aligned + wanted, alignment - lead);
  return aligned;
}

Error open_error(const std::string& path, int code) {
  const std::string remedy = code == ENOENT   ? "; start larderd, or give the --dir that it uses"
                             : code == EACCES ? "; run as larderd's user, or join its group"
                                              : "";
  return Error{"cannot open '" + path + "': " + errno_text(code) + remedy};
}

}  // namespace

struct Mapping::State {
  ipc::file_mapping file;
  ipc::mapped_region region;
  struct stat status = {};
  std::size_t huge_page_size = 0;
};

Mapping::Mapping(const std::string& path, Access access) : state_(std::make_unique<State>()) {
  // Check the file's type first, since opening a FIFO would block.
  if (lstat(path.c_str(), &state_->status) != 0) throw open_error(path, errno);
  if (!S_ISREG(state_->status.st_mode)) {
    throw Error("'" + path + "' is not a regular file, so not a larder arena; remove it, or choose another --dir");
  }
  const ipc::mode_t mode = access == Access::read_only ? ipc::read_only : ipc::read_write;
  try {
    state_->file = ipc::file_mapping(path.c_str(), mode);
  } catch (const ipc::interprocess_exception& error) {
    throw open_error(path, error.get_native_error());
  }
  fcntl(fd(), F_SETFD, FD_CLOEXEC);
  struct statfs filesystem = {};
  if (fstat(fd(), &state_->status) != 0 || fstatfs(fd(), &filesystem) != 0) throw open_error(path, errno);
  state_->huge_page_size = arena::huge_page_size(filesystem);

  const auto bytes = static_cast<std::size_t>(state_->status.st_size);
  if (bytes == 0) return;
  void* address = reserve_aligned(bytes, huge_page_size(), path);
  try {
    state_->region = ipc::mapped_region(state_->file, mode, 0, bytes, address, MAP_FIXED);
  } catch (const ipc::interprocess_exception& error) {
    munmap(address, bytes);
    throw os_error("cannot map '" + path + "'", error.get_native_error());
  }
  // Leave the arena out of core dumps, which would otherwise take minutes and hold everyone's queries.
  madvise(address, bytes, MADV_DONTDUMP);
}

Mapping::Mapping(Mapping&& other) noexcept = default;
Mapping& Mapping::operator=(Mapping&& other) noexcept = default;
Mapping::~Mapping() = default;

MutableBytes Mapping::memory() const noexcept {
  return {static_cast<std::uint8_t*>(state_->region.get_address()), state_->region.get_size()};
}

int Mapping::fd() const noexcept { return state_->file.get_mapping_handle().handle; }

std::size_t Mapping::huge_page_size() const noexcept { return state_->huge_page_size; }

bool Mapping::is_at(const std::string& path) const noexcept {
  return FileId::of(path) == FileId{state_->status.st_dev, state_->status.st_ino};
}

bool Mapping::is_deleted() const noexcept {
  struct stat status = {};
  return fstat(fd(), &status) != 0 || status.st_nlink == 0;
}

void Mapping::withhold_from_children() noexcept {
  madvise(memory().data(), memory().size(), MADV_DONTFORK);
  state_->file = ipc::file_mapping();
}

std::size_t Mapping::hugepage_bytes() const {
  const MutableBytes bytes = memory();
  for (std::size_t position = 0; position < bytes.size(); position += huge_page_size()) {
    [[maybe_unused]] const std::uint8_t touched = *static_cast<volatile std::uint8_t*>(&bytes[position]);
  }
  const auto start = reinterpret_cast<std::uintptr_t>(bytes.data());
  std::ifstream smaps("/proc/self/smaps");
  std::size_t total = 0;
  bool ours = false;
  for (std::string line, field; std::getline(smaps, line);) {
    std::istringstream words(line);
    words >> field;
    if (!field.ends_with(':')) {
      ours = std::stoull(field, nullptr, 16) - start < bytes.size();
    } else if (ours && (field.ends_with("PmdMapped:") || field.ends_with("_Hugetlb:"))) {
      std::size_t kibibytes = 0;
      words >> kibibytes;
      total += kibibytes * kKiB;
    }
  }
  return total;
}

bool is_from_this_boot(const Mapping& file, const Superblock& superblock) noexcept {
  const BootId current = current_boot_id();
  if (current != kUnknownBoot && superblock.boot_id != kUnknownBoot) return superblock.boot_id == current;

  struct statfs filesystem = {};
  struct stat status = {};
  if (fstatfs(file.fd(), &filesystem) != 0 || fstat(file.fd(), &status) != 0) return false;
  const auto kind = static_cast<std::uint32_t>(filesystem.f_type);
  if (kind == TMPFS_MAGIC || kind == HUGETLBFS_MAGIC) return true;  // These start each boot empty.
  const Instant now = Instant::now();
  return status.st_mtime >= now.unix_seconds - (now.time - kBootTime);
}

MappedArena MappedArena::open(const CacheDir& directory) {
  directory.check_safe();
  Mapping mapping(directory.arena(), Access::read_only);
  const Arena arena(mapping.memory(), read_superblock(mapping.memory(), directory.arena()));
  if (!is_from_this_boot(mapping, arena.superblock())) {
    throw Error("'" + directory.arena() + "' is from before the last boot; start larderd to replace it");
  }
  return {std::move(mapping), arena};
}

}  // namespace larder::arena
