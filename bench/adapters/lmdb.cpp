#include <lmdb.h>

#include "bench/adapters/key_value_store.hpp"

namespace larder::bench {
namespace {

// LMDB is set up for speed, as in Knot Resolver: it has a writable map, no syncs and one reused read transaction.
class Lmdb final : public KeyValueStore {
 public:
  Lmdb(const std::string& file, std::size_t capacity) {
    MDB_env* environment = nullptr;
    check(mdb_env_create(&environment));
    environment_.reset(environment);
    check(mdb_env_set_mapsize(environment, round_up(1024 * capacity + 64 * kMiB, kMiB)));
    check(mdb_env_open(environment, file.c_str(), MDB_NOSUBDIR | MDB_WRITEMAP | MDB_NOSYNC | MDB_NOTLS, 0600));
    reader_ = begin(MDB_RDONLY);
    check(mdb_dbi_open(reader_.get(), nullptr, 0, &database_));
    mdb_txn_reset(reader_.get());
  }

  void flush() override {
    if (writer_) check(mdb_txn_commit(writer_.release()));
  }

 private:
  using Transaction = std::unique_ptr<MDB_txn, decltype(&mdb_txn_abort)>;

  static void check(int code) {
    if (code != 0) throw Error(std::string("LMDB: ") + mdb_strerror(code));
  }
  static MDB_val borrow(Bytes bytes) noexcept { return {bytes.size(), const_cast<std::uint8_t*>(bytes.data())}; }

  Transaction begin(unsigned flags) {
    MDB_txn* transaction = nullptr;
    check(mdb_txn_begin(environment_.get(), nullptr, flags, &transaction));
    return {transaction, mdb_txn_abort};
  }

  void get(std::span<const std::string> keys) override {
    check(mdb_txn_renew(reader_.get()));
    for (std::size_t i = 0; i < keys.size(); ++i) {
      MDB_val key = borrow(text_bytes(keys[i]));
      MDB_val value;
      if (mdb_get(reader_.get(), database_, &key, &value) == 0) {
        found(i, {static_cast<const std::uint8_t*>(value.mv_data), value.mv_size});
      }
    }
    mdb_txn_reset(reader_.get());
  }

  void put(const std::string& key_text, Bytes value_bytes, Seconds /*ttl*/) override {
    if (!writer_) writer_ = begin(0);
    MDB_val key = borrow(text_bytes(key_text));
    MDB_val value = borrow(value_bytes);
    check(mdb_put(writer_.get(), database_, &key, &value, 0));
  }

  std::unique_ptr<MDB_env, decltype(&mdb_env_close)> environment_{nullptr, mdb_env_close};
  MDB_dbi database_ = 0;
  Transaction reader_{nullptr, mdb_txn_abort};
  Transaction writer_{nullptr, mdb_txn_abort};
};

}  // namespace

std::unique_ptr<CacheAdapter> open_lmdb(const std::string& file, std::size_t capacity) {
  return std::make_unique<Lmdb>(file, capacity);
}

}  // namespace larder::bench
