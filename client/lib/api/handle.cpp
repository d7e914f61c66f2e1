// These are the calls that open a handle, set it up and look after it.
#include "client/lib/api/cache.hpp"

larder_status larder_open(const char* directory, larder_cache** cache) {
  if (cache == nullptr) return LARDER_BAD_ARGUMENT;
  *cache = nullptr;
  try {
    *cache = new larder_cache(directory != nullptr ? directory : "");
    return LARDER_OK;
  } catch (const larder::Error&) {
    return LARDER_BAD_ARGUMENT;
  } catch (const std::exception&) {
    return LARDER_NO_MEMORY;
  }
}

void larder_close(larder_cache* cache) { delete cache; }

larder_status larder_set_tag(larder_cache* cache, const char* tag) {
  if (cache == nullptr) return LARDER_BAD_ARGUMENT;
  return cache->without_exceptions([&] {
    cache->answers.set_tag(tag != nullptr ? tag : "");
    return LARDER_OK;
  });
}

larder_status larder_set_upstreams(larder_cache* cache, const char* upstreams) {
  if (cache == nullptr) return LARDER_BAD_ARGUMENT;
  return cache->without_exceptions([&] {
    larder::dns::Settings settings = cache->answers.settings();
    settings.upstreams = larder::dns::canonical_upstreams(upstreams != nullptr ? upstreams : "");
    cache->answers.configure(std::move(settings));
    return LARDER_OK;
  });
}

larder_status larder_set_option(larder_cache* cache, larder_option option, uint32_t value) {
  if (cache == nullptr) return LARDER_BAD_ARGUMENT;
  return cache->without_exceptions([&] {
    // AnswerCache checks each range, but only of a value that fits its field.
    const auto set = [&]<typename Field>(Field& field) {
      field = static_cast<Field>(value);
      if (field != value) throw larder::Error("the option's value, " + std::to_string(value) + ", is too large");
    };
    larder::dns::Settings settings = cache->answers.settings();
    switch (larder::api::number_in(option)) {
      case LARDER_MIN_TTL: set(settings.policy.min_ttl); break;
      case LARDER_MAX_TTL: set(settings.policy.max_ttl); break;
      case LARDER_MAX_NEGATIVE_TTL: set(settings.policy.max_negative_ttl); break;
      case LARDER_MAX_UDP_SIZE: set(settings.max_udp_bytes); break;
      case LARDER_SERVE_STALE: set(settings.policy.stale_seconds); break;
      case LARDER_CLIENT_SUBNETS: set(settings.subnets); break;
      case LARDER_IPV4_PREFIX: set(settings.max_ipv4_length); break;
      case LARDER_IPV6_PREFIX: set(settings.max_ipv6_length); break;
      case LARDER_UPSTREAM_DNSSEC: set(settings.passes_dnssec_ok); break;
      case LARDER_PREFETCH_BUDGET: set(settings.prefetch_budget); break;
      default: throw larder::Error("this version of liblarder has no such option");
    }
    cache->answers.configure(std::move(settings));
    return LARDER_OK;
  });
}

larder_status larder_flush(larder_cache* cache, uint32_t timeout_ms) {
  if (cache == nullptr) return LARDER_BAD_ARGUMENT;
  return cache->answers.handle().flush(std::chrono::milliseconds(timeout_ms)) ? LARDER_OK : LARDER_TIMED_OUT;
}

void larder_settle(larder_cache* cache) {
  if (cache != nullptr) cache->answers.handle().flush_briefly();
}

const char* larder_maintain(larder_cache* cache) {
  if (cache == nullptr) return larder_status_text(LARDER_BAD_ARGUMENT);
  larder::cache::Handle& handle = cache->answers.handle();
  handle.maintain();
  return handle.last_error().empty() ? nullptr : handle.last_error().c_str();
}

const char* larder_last_error(larder_cache* cache) {
  return cache != nullptr ? cache->last_error.data() : larder_status_text(LARDER_BAD_ARGUMENT);
}

const char* larder_status_text(larder_status status) {
  switch (status) {
    case LARDER_OK: return "ok";
    case LARDER_MISS: return "not in the cache";
    case LARDER_UNCACHEABLE: return "not cacheable";
    case LARDER_WAIT: return "another process is asking the upstream";
    case LARDER_REFUSED: return "larderd refused the request, or is not running";
    case LARDER_MALFORMED: return "malformed message";
    case LARDER_DROPPED: return "not stored: there is no cache, or larderd is too far behind";
    case LARDER_TIMED_OUT: return "larderd did not answer in time";
    case LARDER_BAD_ARGUMENT: return "bad argument";
    case LARDER_NO_MEMORY: return "out of memory";
  }
  return "unknown status";
}

const char* larder_version(void) { return LARDER_VERSION; }
