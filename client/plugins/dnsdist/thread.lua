-- Defines the actions that dnsdist's threads run. Each has its own Lua state and cache handle, so none takes a lock.
local binding, settings = ...
local ffi = require("ffi")
local C = ffi.C

ffi.cdef([[
  long larder_unix_time(void*) asm("time");
  typedef union { uint64_t whole; int32_t halves[2]; } larder_ticket_parts;
]])

-- These name two of dnsdist's tags on a query. The first holds a miss's ticket in hexadecimal and then the cache's tag,
-- for whichever thread gets the response. The second holds the cache's tag after a rule has chosen a pool without
-- ending the rules.
local MISS_LABEL, POOL_LABEL = settings.miss_label, settings.pool_label
local ticket = ffi.new("larder_ticket_parts")

local function log(line)
  io.stderr:write(line .. "\n")
end

-- Returns the library, a handle, and a function to call with each message.
local function attach()
  local library = binding.load(settings)
  local cache = binding.open(library, settings)
  local maintain = binding.maintainer(library, cache, log)
  local maintained_at
  return library, cache, function()
    local now = tonumber(C.larder_unix_time(nil))
    if now ~= maintained_at then
      maintained_at = now
      maintain()
    end
  end
end

-- dnsdist passes a light userdata, which LuaJIT cannot compile as a pointer. So the interpreter stores it in a typed
-- array first. All of `action` then compiles, and a hit allocates nothing.
local function compiled(action)
  local box = ffi.new("dnsdist_ffi_dnsquestion_t*[1]")
  local function unboxed()
    return action(box[0])
  end
  local function entry(message)
    box[0] = message
    local verdict = unboxed()
    return verdict
  end
  jit.off(entry)
  return entry
end

local function remember_miss(query, missed, tag)
  ticket.whole = missed
  local halves = bit.tohex(ticket.halves[0]) .. bit.tohex(ticket.halves[1])
  C.dnsdist_ffi_dnsquestion_set_tag(query, MISS_LABEL, halves .. ffi.string(tag))
end

-- Returns a function that looks a query up. On a hit, that replaces the query with its reply and returns true. On a
-- miss, it tags the query so that the response is stored.
local function new_answerer(fixed_tag)
  local library, cache, maintain = attach()
  local lookup, reply = binding.new_lookup()
  local OK, MISS, UDP, TCP = binding.OK, binding.MISS, binding.UDP, binding.TCP
  return function(query)
    if C.dnsdist_ffi_dnsquestion_get_skip_cache(query) then return false end
    maintain()
    local tag = fixed_tag or C.dnsdist_ffi_dnsquestion_get_tag(query, POOL_LABEL)
    if tag == nil then tag = settings.tag end
    if library.larder_set_tag(cache, tag) ~= OK then return false end

    lookup.query = C.dnsdist_ffi_dnsquestion_get_header(query)
    lookup.query_size = C.dnsdist_ffi_dnsquestion_get_len(query)
    lookup.transport = C.dnsdist_ffi_dnsquestion_get_tcp(query) and TCP or UDP
    local status = library.larder_answer(cache, lookup)
    if status == OK and C.dnsdist_ffi_dnsquestion_set_size(query, lookup.reply_size) then
      ffi.copy(C.dnsdist_ffi_dnsquestion_get_header(query), reply, lookup.reply_size) -- The buffer may have moved.
      return true
    end
    if status == MISS then remember_miss(query, lookup.ticket, tag) end
    return false
  end
end

-- Returns create(...), or `fallback` if that fails. A thread that cannot open the cache must still route its queries.
local function create_or_fall_back(fallback, create, ...)
  local created, result = pcall(create, ...)
  if created then return result end
  log(tostring(result) .. "; this thread goes without the cache")
  return fallback
end

local function never()
  return false
end

local actions = {}

-- Returns an action that answers from the cache, or else returns DNSAction[verdict_name]. Only "Pool" takes a `pool`
-- and its `tag`.
function actions.answer_or(verdict_name, pool, tag)
  local answer = create_or_fall_back(never, new_answerer, tag)
  local answered, verdict = DNSAction.HeaderModify, DNSAction[verdict_name]
  return compiled(function(query)
    if answer(query) then return answered end
    if pool then C.dnsdist_ffi_dnsquestion_set_result(query, pool, #pool) end
    return verdict
  end)
end

function actions.choose_pool(pool, tag)
  return compiled(function(query)
    C.dnsdist_ffi_dnsquestion_set_tag(query, POOL_LABEL, tag)
    C.dnsdist_ffi_dnsquestion_set_result(query, pool, #pool)
    return DNSAction.Pool
  end)
end

-- Returns a function that stores a response. From dnsdist 1.8 a response has its own type, but the accessors for a
-- query still work on it.
local function new_storer()
  local library, cache, maintain = attach()
  return function(response)
    local miss = C.dnsdist_ffi_dnsquestion_get_tag(response, MISS_LABEL)
    if miss == nil or C.dnsdist_ffi_dnsquestion_get_skip_cache(response) then return end
    maintain()
    ticket.halves[0] = bit.tobit(tonumber(ffi.string(miss, 8), 16))
    ticket.halves[1] = bit.tobit(tonumber(ffi.string(miss + 8, 8), 16))
    library.larder_set_tag(cache, miss + 16)
    local message = C.dnsdist_ffi_dnsquestion_get_header(response)
    library.larder_store(cache, ticket.whole, message, C.dnsdist_ffi_dnsquestion_get_len(response))
    library.larder_settle(cache)
  end
end

function actions.store()
  local store = create_or_fall_back(never, new_storer)
  return compiled(function(response)
    store(response)
    return DNSResponseAction.None
  end)
end

return actions
