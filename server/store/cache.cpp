#include "server/store/cache.hpp"

namespace larder::server {

using arena::MessageKind;

Cache::Cache(std::unique_ptr<Generation> current)
    : current_(std::move(current)), recent_purges_(store().arena().header().purge_epoch.load()) {}

void Cache::apply(std::span<Message> messages, Time now) {
  constexpr std::size_t kAhead = 16;
  const arena::Arena& arena = store().arena();
  for (std::size_t step = 0; step < messages.size() + kAhead; ++step) {
    if (step < messages.size()) {
      Message& message = messages[step];
      if (message.kind == MessageKind::hit) {
        arena::prefetch_entry_at(arena, message.detail);
      } else {
        message.hash = arena.hash(arena::Entry(message.entry).key());
      }
      store().prefetch(message.hash);
      if (message.terms.budget != 0) renewals().prefetch(message.hash);
    }
    if (const std::size_t i = step - kAhead / 2; i < messages.size()) store().prefetch_further(messages[i].hash);
    if (step >= kAhead) apply(messages[step - kAhead], now);
  }
}

void Cache::apply(const Message& message, Time now) {
  if (message.kind == MessageKind::hit) return apply_report(message, now);
  const Bytes key = arena::Entry(message.entry).key();
  if (message.kind == MessageKind::erase) {
    erase(key, message.hash);
  } else if (recent_purges_.admits(key, message.detail)) {
    apply_insert(message, now);
  } else {
    store().count(arena::Counter::refused_inserts);
  }
}

void Cache::apply_report(const Message& message, Time now) const {
  const bool is_hit = message.detail != arena::kNoOffset;
  if (is_hit) {
    store().record_hit(message.hash, message.detail, message.level);
  } else {
    store().record_miss(message.hash, message.level, now);
  }
  if (estimator().samples(message.hash)) estimator().record_lookup(message.hash, is_hit, message.level, now);
}

void Cache::apply_insert(const Message& message, Time now) {
  const arena::Entry entry(message.entry);
  const auto if_present = message.kind == MessageKind::insert ? Store::IfPresent::replace : Store::IfPresent::keep;
  if (store().put(entry, message.hash, if_present, now)) {
    if (message.terms.budget != 0) renewals().record_insert(message.hash, message.terms, now);
    if (estimator().samples(message.hash)) estimator().record_insert(message.hash, now);
  }
  // The successor copies what the arena now holds, and not the message: the arena may have kept the old entry, or its
  // heat.
  if (const auto held = successor_ ? store().get(entry.key(), message.hash) : std::nullopt) {
    successor_->store.put(*held, message.hash, Store::IfPresent::replace, now);
  }
}

void Cache::erase(std::span<const std::string_view> keys) {
  for (const std::string_view key : keys) erase(text_bytes(key), store().arena().hash(text_bytes(key)));
}

void Cache::erase(Bytes key, KeyHash hash) {
  store().erase(key, hash);
  if (successor_) successor_->store.erase(key, hash);
}

void Cache::begin_purge(arena::KeyRange range) {
  recent_purges_.add(std::move(range));
  store().arena().header().purge_epoch.store(recent_purges_.epoch());
}

std::unique_ptr<Generation> Cache::switch_to_successor(std::uint64_t expired) {
  arena::Header& old_header = store().arena().header();
  arena::Header& new_header = successor_->store.arena().header();
  for (std::size_t i = 0; i < old_header.counters.size(); ++i)
    new_header.counters[i].store(old_header.counters[i].load());
  new_header.purge_epoch.store(recent_purges_.epoch());
  new_header.stale_window.store(old_header.stale_window.load());
  const std::uint64_t left_behind = store().entries() - std::min(store().entries(), successor()->entries());
  expired = std::min(expired, left_behind);
  successor_->store.count(arena::Counter::expirations, expired);
  successor_->store.count(arena::Counter::evictions, left_behind - expired);

  // The mark is set before the rename. A crash in between then costs readers a stat() for each lookup, whereas the
  // other order would leave them on the old arena for good.
  old_header.retired.store(1);
  try {
    successor_->file->publish();
  } catch (...) {
    old_header.retired.store(0);
    throw;
  }
  return std::exchange(current_, std::move(successor_));
}

}  // namespace larder::server
