-- Keeps a query for the fields serve_stale and ecs. Both need it again with the response, when dnsdist no longer has
-- it, so a miss copies it to one of dnsdist's tags. Each Lua state has one request, which every query overwrites.
local binding, settings = ...
local ffi = require("ffi")
local C = ffi.C

local MAX_QUERY_SIZE = 1024

ffi.cdef([[
  typedef struct {
    larder_result result;
    struct { uint16_t family, port; uint8_t ipv4[4], ipv6[16]; uint32_t scope; } client; /* Any sockaddr. */
    uint8_t prefix_lengths[2]; /* For IPv4 and for IPv6. */
    uint16_t flags;
    uint16_t query_size;
    uint8_t query[$];
  } larder_saved_request;
]], MAX_QUERY_SIZE)

local LABEL = "larder-request"
local AF_INET, AF_INET6, SUBNET_OPTION = 2, 10, 8
local LETTER_A = ("a"):byte()
local QUERY_OFFSET = ffi.offsetof("larder_saved_request", "query")

local saved = ffi.new("larder_saved_request")
local saved_bytes = ffi.cast("uint8_t*", saved)
local text = ffi.new("char[?]", 2 * ffi.sizeof(saved) + 1)
local address, address_size = ffi.new("const void*[1]"), ffi.new("size_t[1]")
local options = ffi.new("const dnsdist_ffi_ednsoption_t*[1]")
local fields = ffi.new("larder_request", { size = ffi.sizeof("larder_request") })
local applied_lengths = { [0] = 24, 56 }

saved.result.size = ffi.sizeof("larder_result")
saved.prefix_lengths = { 24, 56 }
fields.client = saved.client

local request = { fields = fields, result = saved.result }

local function has_own_subnet(query)
  for i = 0, tonumber(C.dnsdist_ffi_dnsquestion_get_edns_options(query, options)) - 1 do
    if options[0][i].optionCode == SUBNET_OPTION then return true end
  end
  return false
end

-- Notes the address and the prefix length from which dnsdist makes the subnet.
local function read_client(query)
  C.dnsdist_ffi_dnsquestion_get_remoteaddr(query, address, address_size)
  local length = C.dnsdist_ffi_dnsquestion_get_ecs_prefix_length(query)
  if address_size[0] == 4 then
    saved.client.family, saved.prefix_lengths[0] = AF_INET, math.min(length, 32)
    ffi.copy(saved.client.ipv4, address[0], 4)
  else
    saved.client.family, saved.prefix_lengths[1] = AF_INET6, math.min(length, 128)
    ffi.copy(saved.client.ipv6, address[0], 16)
  end
end

-- Setting an option is slow, so it is done only when the length changes.
local function apply_prefix_length(library, cache, family)
  local length = saved.prefix_lengths[family]
  if length == applied_lengths[family] then return end
  applied_lengths[family] = length
  library.larder_set_option(cache, binding.IPV4_PREFIX + family, length)
end

local function apply_prefix_lengths(library, cache)
  apply_prefix_length(library, cache, 0)
  apply_prefix_length(library, cache, 1)
end

-- Makes the request from dnsdist's query. Returns false if the query must pass the cache by.
function request.read(library, cache, query)
  fields.query = C.dnsdist_ffi_dnsquestion_get_header(query)
  fields.query_size = C.dnsdist_ffi_dnsquestion_get_len(query)
  fields.flags = C.dnsdist_ffi_dnsquestion_get_tcp(query) and binding.OVER_TCP or 0
  saved.client.family = 0
  if not (settings.ecs and C.dnsdist_ffi_dnsquestion_get_use_ecs(query)) then return true end
  -- dnsdist will replace this client's subnet, so the client must not choose its answer with it.
  if C.dnsdist_ffi_dnsquestion_get_ecs_override(query) and has_own_subnet(query) then return false end
  read_client(query)
  apply_prefix_lengths(library, cache)
  return true
end

-- Copies the request and its result to a tag. A tag ends at a NUL, so each byte becomes two letters.
function request.save(query)
  local query_size = tonumber(fields.query_size)
  local size = 0
  if query_size <= MAX_QUERY_SIZE then
    saved.flags, saved.query_size = fields.flags, query_size
    ffi.copy(saved.query, fields.query, query_size)
    size = QUERY_OFFSET + query_size
  end
  for i = 0, size - 1 do
    text[2 * i], text[2 * i + 1] = LETTER_A + bit.rshift(saved_bytes[i], 4), LETTER_A + bit.band(saved_bytes[i], 15)
  end
  text[2 * size] = 0
  C.dnsdist_ffi_dnsquestion_set_tag(query, LABEL, text)
end

-- Makes the request from the tag that save() left. Returns false if the query was too long to save.
function request.restore(library, cache, response)
  local letters = C.dnsdist_ffi_dnsquestion_get_tag(response, LABEL)
  if letters == nil or letters[0] == 0 then return false end
  for i = 0, ffi.sizeof(saved) - 1 do
    if letters[2 * i] == 0 then break end
    saved_bytes[i] = 16 * (letters[2 * i] - LETTER_A) + letters[2 * i + 1] - LETTER_A
  end
  fields.query, fields.query_size, fields.flags = saved.query, saved.query_size, saved.flags
  apply_prefix_lengths(library, cache)
  return true
end

return request
