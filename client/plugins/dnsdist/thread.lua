-- Defines the actions that dnsdist's threads run. Each has its own Lua state and cache handle, so none takes a lock.
local binding, settings, load_request = ...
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

-- A query has a tag with this label, followed by the cache's tag, if that pool has no server up.
local DOWN_LABEL = settings.down_label
local SERVFAIL, REFUSED = 2, 5
local SERVES_STALE, USES_SUBNETS = settings.serve_stale > 0, settings.ecs
local request = (SERVES_STALE or USES_SUBNETS) and load_request(binding, settings)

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

local function replace_message(message, reply, size)
  if not C.dnsdist_ffi_dnsquestion_set_size(message, size) then return false end
  ffi.copy(C.dnsdist_ffi_dnsquestion_get_header(message), reply, size) -- The buffer may have moved.
  return true
end

-- Looks `request` up, and returns the status. With `flag` set to ACCEPT_STALE, a stale answer is a hit too.
local function find(library, cache, reply, flag)
  local fields = request.fields
  fields.reply, fields.reply_capacity, fields.flags = reply, binding.MAX_REPLY_SIZE, bit.bor(fields.flags, flag)
  return library.larder_find(cache, fields, request.result)
end

-- Replaces a query or a response with the stale answer to `request`. Returns false if there is none.
local function answer_stale(library, cache, reply, message)
  return find(library, cache, reply, binding.ACCEPT_STALE) == binding.OK
    and replace_message(message, reply, request.result.reply_size)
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

    local status
    if USES_SUBNETS then
      if not request.read(library, cache, query) then return false end
      status = find(library, cache, reply, 0)
      if status == OK then return replace_message(query, reply, request.result.reply_size) end
    else
      lookup.query = C.dnsdist_ffi_dnsquestion_get_header(query)
      lookup.query_size = C.dnsdist_ffi_dnsquestion_get_len(query)
      lookup.transport = C.dnsdist_ffi_dnsquestion_get_tcp(query) and TCP or UDP
      status = library.larder_answer(cache, lookup)
      if status == OK then return replace_message(query, reply, lookup.reply_size) end
    end
    if status ~= MISS then return false end

    if request then
      if not USES_SUBNETS then request.read(library, cache, query) end
      request.save(query)
      local is_down = SERVES_STALE and C.dnsdist_ffi_dnsquestion_get_tag(query, DOWN_LABEL .. ffi.string(tag)) ~= nil
      if is_down and answer_stale(library, cache, reply, query) then return true end
    end
    remember_miss(query, lookup.ticket, tag)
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

-- Returns a function that stores a response, or replaces a failure with a stale answer. From dnsdist 1.8 a response has
-- its own type, but the accessors for a query still work on it.
local function new_storer()
  local library, cache, maintain = attach()
  local reply = SERVES_STALE and ffi.new("uint8_t[?]", binding.MAX_REPLY_SIZE)
  return function(response)
    local miss = C.dnsdist_ffi_dnsquestion_get_tag(response, MISS_LABEL)
    if miss == nil or C.dnsdist_ffi_dnsquestion_get_skip_cache(response) then return end
    maintain()
    library.larder_set_tag(cache, miss + 16)
    local message, size = C.dnsdist_ffi_dnsquestion_get_header(response), C.dnsdist_ffi_dnsquestion_get_len(response)
    local rcode = SERVES_STALE and C.dnsdist_ffi_dnsquestion_get_rcode(response)
    if rcode == SERVFAIL or rcode == REFUSED then
      if request.restore(library, cache, response) then answer_stale(library, cache, reply, response) end
      return
    elseif not USES_SUBNETS then
      ticket.halves[0] = bit.tobit(tonumber(ffi.string(miss, 8), 16))
      ticket.halves[1] = bit.tobit(tonumber(ffi.string(miss + 8, 8), 16))
      library.larder_store(cache, ticket.whole, message, size)
    elseif request.restore(library, cache, response) then
      -- The library stores nothing unless the response repeats the subnet that was looked up.
      request.fields.reply = nil
      library.larder_finish(cache, request.fields, request.result, message, size)
    end
    library.larder_settle(cache)
  end
end

local function response_action(create)
  local handle = create_or_fall_back(never, create)
  return compiled(function(response)
    handle(response)
    return DNSResponseAction.None
  end)
end

function actions.store()
  return response_action(new_storer)
end

-- Returns a function that answers a query that has timed out, if there is a stale answer. dnsdist sends nothing after a
-- timeout rule, unless the rule has suspended the response and that is then resumed.
local function new_timeout_answerer()
  local ASYNC_ID, SUSPEND_MS = 0x6c61, 1000
  local library, cache = attach()
  local reply = ffi.new("uint8_t[?]", binding.MAX_REPLY_SIZE)
  return function(response)
    library.larder_set_tag(cache, C.dnsdist_ffi_dnsquestion_get_tag(response, MISS_LABEL) + 16)
    if not (request.restore(library, cache, response) and answer_stale(library, cache, reply, response)) then return end
    local id = C.dnsdist_ffi_dnsquestion_get_id(response)
    if C.dnsdist_ffi_dnsresponse_set_async(response, ASYNC_ID, id, SUSPEND_MS) then
      C.dnsdist_ffi_resume_from_async(ASYNC_ID, id, nil, 0, nil, 0, false)
    end
  end
end

function actions.answer_timeout()
  return response_action(new_timeout_answerer)
end

return actions
