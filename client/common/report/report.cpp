#include "client/common/report/report.hpp"

#include <nlohmann/json.hpp>

namespace larder::report {
namespace {

using Json = nlohmann::json;

// Calls `field(key, member)` for each member, so that reading and writing share one list of keys.
template <typename Object, typename Visitor>
void for_each_field(Object& object, const Visitor& field) {
  using Type = std::remove_const_t<Object>;
  if constexpr (std::is_same_v<Type, BusyName>) {
    field("name", object.name);
    field("type", object.type);
    field("queries", object.queries);
    field("hits", object.hits);
  } else if constexpr (std::is_same_v<Type, BusyClient>) {
    field("address", object.address);
    field("queries", object.queries);
    field("failures", object.failures);
  } else if constexpr (std::is_same_v<Type, FailingZone>) {
    field("name", object.name);
    field("failures", object.failures);
    field("new_names", object.new_names);
    field("error", object.error);
  } else if constexpr (std::is_same_v<Type, Traffic>) {
    field("seconds", object.seconds);
    field("queries", object.queries);
    field("failures", object.failures);
    field("blocked", object.blocked);
    field("names", object.names);
    field("clients", object.clients);
    field("failing_zones", object.failing_zones);
  } else if constexpr (std::is_same_v<Type, Upstream>) {
    field("address", object.address);
    field("zone", object.zone);
    field("zone_count", object.zone_count);
    field("is_down", object.is_down);
    field("queries", object.queries);
    field("failures", object.failures);
    field("responses", object.responses);
    field("latency", object.latency);
  } else {
    field("listen", object.listen);
    field("tag", object.tag);
    field("workers", object.workers);
    field("serving_workers", object.serving_workers);
    field("pending_misses", object.pending_misses);
    field("unusable_files", object.unusable_files);
    field("is_cache_connected", object.is_cache_connected);
    field("is_valkey_down", object.is_valkey_down);
    field("reload_error", object.reload_error);
    field("dead_zone", object.dead_zone);
    field("upstreams", object.upstreams);
    field("shows_clients", object.shows_clients);
    field("traffic", object.traffic);
  }
}

template <typename Value>
Json encode(const Value& value) {
  if constexpr (std::is_aggregate_v<Value>) {
    Json object = Json::object();
    for_each_field(value, [&](const char* key, const auto& member) { object[key] = encode(member); });
    return object;
  } else if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>) {
    return value;
  } else {
    Json array = Json::array();
    for (const auto& element : value) array.push_back(encode(element));
    return array;
  }
}

// Throws if a value has the wrong type.
template <typename Value>
void decode(const Json& json, Value& value) {
  if constexpr (std::is_aggregate_v<Value>) {
    const auto& members = json.get_ref<const Json::object_t&>();
    for_each_field(value, [&](const char* key, auto& member) {
      if (const auto found = members.find(key); found != members.end()) decode(found->second, member);
    });
  } else if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>) {
    json.get_to(value);
  } else {
    for (const Json& element : json.get_ref<const Json::array_t&>()) decode(element, value.emplace_back());
  }
}

}  // namespace

std::optional<Report> Report::from_json(std::string_view text) {
  try {
    Report report;
    decode(Json::parse(text), report);
    return report;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string Report::to_json() const { return encode(*this).dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace larder::report
