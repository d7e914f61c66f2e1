-- The actions, as each of dnsdist's threads runs them: in a Lua state and with a handle of their own, so with no lock.
local binding, settings = ...
local ffi = require("ffi")
local C = ffi.C

ffi.cdef([[
  long larder_unix_time(void*) asm("time");
  typedef union { uint64_t whole; int32_t halves[2]; } larder_ticket_parts;
]])

-- Tags on dnsdist's query. The first holds a miss's ticket in hexadecimal and then the cache's tag, for whichever
-- thread gets the response. The second holds the cache's tag, once a rule that lets others follow has chosen a pool.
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

-- dnsdist passes a light userdata, which LuaJIT cannot compile as a pointer. With it stored in a box by the
-- interpreter, all of `action` compiles, and allocates nothing for a hit.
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

-- Returns a function that turns a query into its reply and says so, or else marks it for storing.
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

-- A thread that cannot have a handle must still route its queries.
local function or_else(fallback, create, ...)
  local created, result = pcall(create, ...)
  if created then return result end
  log(tostring(result) .. "; this thread goes without the cache")
  return fallback
end

local function never()
  return false
end

local actions = {}

-- Answers from the cache, or else gives dnsdist's verdict of that name. `pool` and its `tag` go with "Pool".
function actions.answer_or(verdict_name, pool, tag)
  local answer = or_else(never, new_answerer, tag)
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

-- From 1.8 a response has a type of its own, but the functions for a query read it as before.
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
  local store = or_else(never, new_storer)
  return compiled(function(response)
    store(response)
    return DNSResponseAction.None
  end)
end

return actions
