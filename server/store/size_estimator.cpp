#include "server/store/size_estimator.hpp"

namespace larder::server {
namespace {

// The estimates follow recent traffic: all counts are halved after this many sampled misses, or else after this long.
constexpr double kMissesBeforeHalving = 512;
constexpr Seconds kSecondsBeforeHalving = 3600;
constexpr std::size_t kPresentSize = 1;
static_assert(arena::kEstimatedSizes[kPresentSize] == 1);

}  // namespace

// The models start with what the arena holds, since a new server often takes over a full one.
void SizeEstimator::start(Time now) {
  if (table_.is_whole()) return;
  store_.extend(table_, now);
  store_.for_each(0, [&](const arena::Entry& entry) {
    const KeyHash hash = store_.arena().hash(entry.key());
    Record* const record = samples(hash) ? record_for(hash) : nullptr;
    if (record == nullptr) return;
    describe(*record, entry, now);
    for (std::size_t model = 0; model < kModels; ++model) {
      const Place place = entry.heat() != 0 ? Place::main : Place::probation;
      record->copies[model] = {store_.expiry_of(entry), ++models_[model].appends, place, entry.heat()};
    }
  });
  for (std::size_t model = 0; model < kModels; ++model) make_room(model, now);
}

void SizeEstimator::record_lookup(KeyHash hash, bool was_hit, arena::Heat level, Time now) {
  start(now);
  Record* const record = record_for(hash);
  if (record == nullptr) return;
  // Further misses while the answer is being fetched happen at any size.
  const bool is_repeat = !was_hit && record->has_missed != 0 && record->bytes != 0;
  record->has_missed = was_hit ? 0 : 1;
  if (const std::optional<arena::Entry> entry = was_hit && record->bytes == 0 ? store_.get(hash) : std::nullopt)
    describe(*record, *entry, now);

  for (std::size_t model = 0; model < kModels; ++model) {
    Copy& copy = record->copies[model];
    if (copy.is_cached() && copy.heat <= level && copy.heat < arena::kMaxHeat) ++copy.heat;
    if (copy.is_cached() && now < copy.expires_at && !is_repeat) continue;
    ++models_[model].misses;
    if (was_hit) insert(*record, model, now);
  }
}

void SizeEstimator::record_insert(KeyHash hash, Time now) {
  // Until a lookup has been reported there is nothing to estimate, and the models take no memory.
  const std::optional<arena::Entry> entry = table_.size() != 0 ? store_.get(hash) : std::nullopt;
  Record* const record = entry ? record_for(hash) : nullptr;
  if (record == nullptr) return;
  describe(*record, *entry, now);
  for (std::size_t model = 0; model < kModels; ++model) {
    const Copy& copy = record->copies[model];
    const bool had_hit = record->has_missed != 0 && copy.is_cached() && now < copy.expires_at;
    if (!had_hit) insert(*record, model, now);
  }
  record->has_missed = 0;
}

// When all records are in use, a new key takes that of the key which the largest model dropped first.
SizeEstimator::Record* SizeEstimator::record_for(KeyHash hash) noexcept {
  const auto key = static_cast<std::uint32_t>(hash.bits);
  const std::span<Record> all = records();
  if (const auto found = std::ranges::find(all, key, &Record::key); found != all.end()) return &*found;
  if (record_count_ < std::min(table_.size(), kMaxRecords)) return &(table_[record_count_++] = {.key = key});

  Record* oldest = nullptr;
  const auto age = [&](const Record& record) { return models_.back().drops - record.copies.back().order; };
  for (Record& record : all) {
    if (std::ranges::none_of(record.copies, &Copy::is_cached) && (oldest == nullptr || age(record) > age(*oldest)))
      oldest = &record;
  }
  if (oldest != nullptr) (*oldest = {.key = key}).copies.back().order = models_.back().drops;
  return oldest;
}

void SizeEstimator::describe(Record& record, const arena::Entry& entry, Time now) const noexcept {
  record.bytes = store_.arena().geometry().footprint(entry.size()) & 0xfffff;
  const Time expires_at = store_.expiry_of(entry) > now ? store_.expiry_of(entry) : entry.discard_at();
  record.ttl = expires_at - std::min(now, expires_at);
}

// This follows Store::place().
void SizeEstimator::insert(Record& record, std::size_t model, Time now) noexcept {
  Model& state = models_[model];
  Copy& copy = record.copies[model];
  const Survey held = survey(model, now);
  const double remembered = arena::kEstimatedSizes[model] * arena::kSampleBytes / Ghosts::kArenaBytesEach;
  QueueBalance::Placement placement{false, 0};
  if (copy.is_cached()) {
    placement = {copy.place == Place::main || copy.heat >= state.balance.promotion_heat(held.main_share), copy.heat};
  } else if (copy.place == Place::ghost && state.drops - copy.order < remembered) {
    const Ghost ghost{copy.had_expired != 0, copy.was_in_main != 0, std::min(copy.heat, Ghost::kMaxHeat)};
    placement = state.balance.readmit(ghost, held.entries, held.main_share);
  }
  copy = {now + record.ttl, ++state.appends, placement.is_main ? Place::main : Place::probation, placement.heat};
  make_room(model, now);
}

SizeEstimator::Survey SizeEstimator::survey(std::size_t model, Time now) const noexcept {
  const arena::Arena& arena = store_.arena();
  const Seconds stale_window = arena.header().stale_window.load(std::memory_order_relaxed);
  const double room = arena::kEstimatedSizes[model] * arena::kSampleBytes *
                      static_cast<double>(store_.capacity_bytes()) / static_cast<double>(arena.geometry().arena_bytes);
  const auto age = [&](const Copy& copy) { return models_[model].appends - copy.order; };
  Survey held;
  for (Record& record : records()) {
    Copy& copy = record.copies[model];
    if (!copy.is_cached()) continue;
    const bool is_main = copy.place == Place::main;
    const double bytes = record.bytes + IndexWriter::kBytesPerEntry;
    held.entries += 1;
    held.share += bytes;
    held.main_share += is_main ? bytes : 0;
    Copy*& oldest = is_main ? held.oldest_in_main : held.oldest_in_probation;
    if (oldest == nullptr || age(copy) > age(*oldest)) oldest = &copy;
    if (copy.expires_at + (is_main || copy.heat != 0 ? stale_window : 0) <= now) held.expendable = &copy;
  }
  held.share /= room;
  held.main_share /= room;
  return held;
}

// This follows Store::evict_one(), one entry at a time.
void SizeEstimator::make_room(std::size_t model, Time now) noexcept {
  Model& state = models_[model];
  for (Survey held; (held = survey(model, now)).share > 1;) {
    const bool from_main = held.oldest_in_probation == nullptr ||
                           (held.oldest_in_main != nullptr && state.balance.evicts_from_main(held.main_share));
    Copy* const oldest = from_main ? held.oldest_in_main : held.oldest_in_probation;
    Copy& copy = held.expendable != nullptr ? *held.expendable : *oldest;
    if (held.expendable == nullptr && copy.heat >= (from_main ? 1 : state.balance.promotion_heat(held.main_share))) {
      copy = {copy.expires_at, ++state.appends, Place::main, QueueBalance::cooled(copy.heat)};
      continue;
    }
    const Ghost ghost{copy.expires_at <= now, copy.place == Place::main, copy.heat};
    state.balance.note_eviction(ghost, held.entries);
    copy = {0, ++state.drops, Place::ghost, ghost.heat, ghost.had_expired, ghost.was_in_main};
  }
}

void SizeEstimator::publish(Time now) noexcept {
  arena::Header& header = store_.arena().header();
  const std::array counters{header.count(arena::Counter::hits), header.count(arena::Counter::misses)};
  const auto [hits_seen, misses_seen] = std::exchange(counters_seen_, counters).value_or(counters);
  lookups_ += static_cast<double>(counters[0] - hits_seen + counters[1] - misses_seen);
  misses_ += static_cast<double>(counters[1] - misses_seen);
  if (lookups_ < 1) return;

  arena::HitRatios ratios{};
  for (std::size_t model = 0; model < kModels; ++model) {
    // The added one keeps the estimates near the present ratio while the sample is small.
    const double scale = (models_[model].misses + 1) / (models_[kPresentSize].misses + 1);
    ratios[model] = std::clamp(1 - scale * misses_ / lookups_, 0.0, 1.0);
  }
  header.set_estimates(ratios);

  if (halved_at_ == 0) halved_at_ = now;
  if (models_[kPresentSize].misses < kMissesBeforeHalving && now - halved_at_ < kSecondsBeforeHalving) return;
  halved_at_ = now;
  lookups_ /= 2;
  misses_ /= 2;
  for (Model& model : models_) model.misses /= 2;
}

}  // namespace larder::server
