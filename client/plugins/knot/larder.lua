-- Puts larder in front of Knot Resolver 5's own cache. Put this line anywhere in kresd.conf:
--
--   dofile("/usr/share/larder/knot/larder.lua").setup()
--
-- It loads two modules. `larder` comes last, so it answers only what every policy and view has let pass. `larder_store`
-- comes first, so it sees an answer before any module rewrites it, and a failure before any module reports it.
local ffi = require("ffi")
local kres = require("kres")
local C = ffi.C
local knot = ffi.load(libknot_SONAME)

local here = debug.getinfo(1, "S").source:match("^@(.*/)") or "./"
local binding = dofile(here .. "../binding.lua")

local ENDED = bit.bor(kres.DONE, kres.FAIL)
local STALE_AFTER_MS = 1800 -- This is the client response timer of RFC 8767.
local ARPA = kres.str2dname("arpa.")

local library, cache
local lookup, reply = binding.new_lookup()

-- The hints and dns64 modules answer later than this one, so what they might answer is left to them.
local function may_be_local(name, qtype)
  local hints, dns64 = _G.hints, _G.dns64
  if not (hints or dns64) then return false end
  if C.knot_dname_in_bailiwick(name, ARPA) >= 0 or (dns64 and qtype == kres.type.AAAA) then return true end
  return hints ~= nil and hints.get(kres.dname2str(name)) ~= nil
end

local function leads_to_local_name(packet, qtype)
  for i = 0, packet.rrset_count - 1 do
    local record = packet.rr[i]
    if record.type == kres.type.CNAME and may_be_local(record.rrs.rdata.data, qtype) then return true end
  end
  return false
end

-- Copies the packet's records, except OPT, into `answer`. Returns false if they do not all fit.
local function copy_records(packet, answer)
  for section = kres.section.ANSWER, kres.section.ADDITIONAL do
    knot.knot_pkt_begin(answer, section)
    local records = packet.sections[section]
    for i = records.pos, records.pos + records.count - 1 do
      local record = packet.rr + i
      if record.type ~= kres.type.OPT and knot.knot_pkt_put_rotate(answer, 0, record, 0, 0) ~= 0 then return false end
    end
  end
  return true
end

-- Answers the request with the packet's records. The message is not copied whole, because kresd adds its own OPT
-- record, options and padding.
local function answer_with(request, packet)
  local answer = request:ensure_answer()
  if answer == nil then return kres.FAIL end
  answer:rcode(packet:rcode())
  answer:ad(packet:ad())
  if not copy_records(packet, answer) then
    local opt = answer.opt_rr
    answer:clear_payload()
    answer.opt_rr = opt
    answer:tc(true)
  end
  return kres.DONE
end

-- Returns the reply as a packet, or nil if kresd must answer for itself. Parsing copies the records to the request's
-- pool, where they outlive the reply's buffer.
local function parse_reply(request, size, qtype)
  local packet = knot.knot_pkt_new(reply, size, request.pool)
  if packet == nil or knot.knot_pkt_parse(packet, 0) ~= 0 or leads_to_local_name(packet, qtype) then return nil end
  return packet
end

-- Returns the ticket of the request's miss, if it had one.
local function ticket_of(request)
  local variables = worker.vars[request.vars_ref]
  return type(variables) == "table" and variables.larder_ticket
end

local function begin(state, request)
  local source = request.qsource
  -- A request with no address is kresd's own: priming, prefetching or a trust anchor's refresh.
  if bit.band(state, ENDED) ~= 0 or source.addr == nil or source.packet.tsig_rr ~= nil then return state end
  local query = request.current_query
  if query.flags.NO_CACHE or may_be_local(query.sname, query.stype) then return state end

  lookup.query, lookup.query_size, lookup.transport = source.packet.wire, source.packet.size, binding.TCP
  local status = library.larder_answer(cache, lookup)
  if status == binding.MISS then request:vars().larder_ticket = lookup.ticket end
  if status ~= binding.OK then return state end

  local packet = parse_reply(request, lookup.reply_size, query.stype)
  if not packet then return state end
  state = answer_with(request, packet)
  query.flags.CACHED = true
  -- kresd would otherwise take a truncated answer, which is empty, for a proven denial.
  if state == kres.DONE and request.answer:tc() then query.flags.DNSSEC_WANT = false end
  return state
end

-- A module that refuses an answer has set another rcode or added records, and that must stand.
local function has_failed(state, answer)
  local rcode = answer:rcode()
  return answer.rrset_count == 0
    and (rcode == kres.rcode.SERVFAIL or rcode == kres.rcode.NOERROR and bit.band(state, kres.FAIL) ~= 0)
end

-- Looks a request up again, and accepts a stale answer. Returns its packet, if any, and whether it is stale.
local function find_stale(request)
  local query = request.qsource.packet
  local fields = ffi.new("larder_request", {
    size = ffi.sizeof("larder_request"), flags = binding.OVER_TCP + binding.ACCEPT_STALE,
    query = query.wire, query_size = query.size, reply = reply, reply_capacity = binding.MAX_REPLY_SIZE })
  local result = ffi.new("larder_result", { size = ffi.sizeof("larder_result") })
  if library.larder_find(cache, fields, result) ~= binding.OK then return nil end
  return parse_reply(request, result.reply_size, query:qtype()), bit.band(result.flags, binding.STALE) ~= 0
end

-- Fails a slow request that has a stale answer. kresd would go on trying for longer than a client waits.
local function give_up_if_slow(state, request)
  local is_slow = bit.band(state, ENDED) == 0 and ticket_of(request)
    and C.kr_now() - request.rplan.initial.creation_time_mono > STALE_AFTER_MS
  return is_slow and find_stale(request) and kres.FAIL or state
end

-- Gives a stale answer in place of the SERVFAIL that kresd is about to write.
local function answer_stale(state, request)
  if not (ticket_of(request) and has_failed(state, request.answer)) then return state end
  local packet, is_stale = find_stale(request)
  if not packet then return state end

  request:vars().larder_ticket = nil -- Storing this answer would make it fresh.
  -- Drop what kresd has gathered so far, such as the start of a chain of aliases.
  request.answ_selected.len, request.auth_selected.len, request.add_selected.len = 0, 0, 0
  request.extended_error.info_code = is_stale and kres.extended_error.STALE or kres.extended_error.NONE
  request.extended_error.extra_text = nil
  return answer_with(request, packet)
end

-- Returns false for an answer that is forged, or that kresd marks as cached. A cached one is either a hint or comes
-- from kresd's own cache, which may hold what larder has purged.
local function came_from_upstream(request)
  local resolved = request.rplan.resolved
  for i = 0, tonumber(resolved.len) - 1 do
    local query = resolved.at[i]
    if query.parent == nil and query.flags.CACHED then return false end
  end
  return request.extended_error.info_code ~= kres.extended_error.FORGED
end

local function finish(state, request)
  local ticket = ticket_of(request)
  local answer = request.answer
  if ticket and state == kres.DONE and answer ~= nil and came_from_upstream(request) then
    library.larder_store(cache, ticket, answer.wire, answer.size)
    library.larder_settle(cache)
  end
  return state
end

local larder = {}

-- Installs the cache. `given` is a table with the optional fields dir, library, tag, serve_stale and upstream_dnssec.
function larder.setup(given)
  local settings = binding.settings(given, here .. "../")
  if package.loaded["kres_modules.larder"] then binding.fail("setup was called twice; remove one of the lines") end
  if tonumber(package_version():match("^%d+")) >= 6 then
    binding.fail("Knot Resolver %s applies local data and RPZ after the cache, so a hit would skip them; use version 5",
      package_version())
  elseif settings.ecs then
    binding.fail("Knot Resolver sends no client subnet upstream, so no answer has a scope; remove the field ecs")
  end
  library = binding.load(settings)
  cache = binding.open(library, settings)

  local last, first = { begin = begin }, { finish = finish }
  if settings.serve_stale > 0 then last.produce, first.answer_finalize = give_up_if_slow, answer_stale end
  package.loaded["kres_modules.larder"] = { layer = last }
  package.loaded["kres_modules.larder_store"] = { layer = first }
  local maintain = binding.maintainer(library, cache, function(line) log_warn(C.LOG_GRP_MODULE, "%s", line) end)
  event.recurrent(1000, maintain)
  -- This runs once the rest of the configuration has loaded its modules, and before the first query.
  event.after(0, function()
    modules.load("larder_store < " .. modules.list()[1])
    modules.load("larder")
  end)
end

return larder
