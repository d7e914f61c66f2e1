-- Makes larder dnsdist's cache. Put this line above the rules:
--
--   dofile("/usr/share/larder/dnsdist/larder.lua").setup()
--
-- A cache must run after every rule and must know the query's pool, and dnsdist offers a plug-in neither. So setup()
-- wraps the functions that edit the rules, to keep its own rules last. It also wraps the actions that choose a pool
-- or end the rules.
if not jit then error("larder: this dnsdist was built without LuaJIT; use a build with it", 0) end
local ffi = require("ffi")

local here = debug.getinfo(1, "S").source:match("^@(.*/)") or "./"
local binding = dofile(here .. "../binding.lua")

local MISS_LABEL, POOL_LABEL, DOWN_LABEL = "larder-miss", "larder-pool", "larder-down:"

local function read(path)
  local file = assert(io.open(path))
  local text = file:read("*a")
  file:close()
  return text
end

-- Returns a function that gives the Lua code for one action of thread.lua. That code embeds the source files, because
-- dnsdist may have dropped the privilege to read them by the time a thread runs it.
local function action_code_generator(settings)
  local prelude = ([[
    local binding = loadstring(%q, "=larder/binding.lua")()
    local settings = { dir = %q, library = %q, tag = %q, serve_stale = %d, ecs = %s, upstream_dnssec = %q,
                       miss_label = %q, pool_label = %q, down_label = %q }
    local load_request = loadstring(%q, "=larder/dnsdist/request.lua")
    local actions = loadstring(%q, "=larder/dnsdist/thread.lua")(binding, settings, load_request)
  ]]):format(read(here .. "../binding.lua"), settings.dir, settings.library, settings.tag, settings.serve_stale,
    tostring(settings.ecs), settings.upstream_dnssec, MISS_LABEL, POOL_LABEL, DOWN_LABEL,
    read(here .. "request.lua"), read(here .. "thread.lua"))
  return function(name, ...)
    local arguments = {}
    for i, argument in ipairs({ ... }) do arguments[i] = ("%q"):format(argument) end
    return ("%s return actions.%s(%s)"):format(prelude, name, table.concat(arguments, ", "))
  end
end

local function pool_tag(settings, pool)
  return settings.tag .. (settings.tag ~= "" and pool ~= "" and "/" or "") .. pool
end

-- Adds a rule and keeps it last. Each function named in `editors` is wrapped to remove the rule, make its edit, and
-- append the rule again.
local function keep_last(add, remove, rule, action, name, editors)
  local function append() add(rule, action, { name = name }) end
  append()
  for _, editor in ipairs(editors) do
    local edit = _G[editor]
    _G[editor] = edit and function(...)
      remove(name)
      local edited, failure = pcall(edit, ...)
      append()
      if not edited then error(failure, 0) end
    end
  end
end

-- From dnsdist 1.8, a LuaAction can read and set the pool of a query.
local QUERY_SHOWS_POOL = pcall(ffi.typeof, "dnsdist_ffi_dnsresponse_t")

-- Wraps a LuaAction's script so that the pool it chooses is recorded in a tag. A script can choose a pool without
-- ending the rules, by setting it or from within a ContinueAction.
local function record_pool(settings, script)
  return function(query)
    local verdict, result = script(query)
    local pool = verdict == DNSAction.Pool and (result or "") or QUERY_SHOWS_POOL and query.pool
    if pool and (pool ~= "" or query:getTag(POOL_LABEL) ~= "") then query:setTag(POOL_LABEL, pool_tag(settings, pool)) end
    return verdict, result
  end
end

-- With serve_stale, adds a rule that tags each query while `pool` has no server up. A thread's action cannot see that.
local watched_pools = {}
local function watch_pool(settings, pool)
  if settings.serve_stale == 0 or watched_pools[pool] then return end
  watched_pools[pool] = true
  getPool(pool) -- This makes the pool, without which the rule would fail.
  local label = DOWN_LABEL .. pool_tag(settings, pool)
  addAction(NotRule(PoolAvailableRule(pool)), SetTagAction(label, ""), { name = label })
end

local function refuse_unseen_subnet()
  binding.fail("SetECSAction hides the subnet that a backend gets; remove it, or the field ecs")
end

-- Handles the rules above the setup line, which cannot be wrapped. A rule that ends processing only bypasses the cache.
-- A rule that chooses a pool and continues must not get the default pool's answers.
local function handle_earlier_rules(settings)
  local rules = topRules(0, { truncateRuleWidth = 0 })
  if settings.ecs and rules:find("set ECS to ") then refuse_unseen_subnet() end
  if rules:find("to pool ") then
    warnlog("larder: a pool that is chosen above its setup line may go uncached; move that line above the rules")
  end
  if QUERY_SHOWS_POOL and (rules:find("to pool ") or rules:find("Lua script") or rules:find("continue after: Lua")) then
    addAction(AllRule(), LuaAction(record_pool(settings, function() return DNSAction.None end)), { name = POOL_LABEL })
  elseif rules:find("continue after: [^\n]*to pool ") or rules:find("continue after: Lua") then
    binding.fail("a ContinueAction above the setup line may choose a pool; move that line above the rules")
  end
end

local function wrap_actions(settings, code)
  -- Each action opens a cache handle in every thread, so rules with the same arguments share one action.
  local made = {}
  local function action(...)
    local id = table.concat({ ... }, "\0")
    made[id] = made[id] or LuaFFIPerThreadAction(code(...))
    return made[id]
  end

  -- If more rules follow an action, the lookup must come after them. This maps each action that does a lookup to an
  -- equivalent that does not.
  local deferred = {}
  local continue_action, allow_action, lua_action = ContinueAction, AllowAction, LuaAction

  -- A QPSPoolAction chooses its pool only below a rate, and the plug-in cannot see whether it did. That is safe only if
  -- the action then ends the rules.
  local qps_pool_action, by_rate = QPSPoolAction, {}
  local function refuse_unseen_pool()
    binding.fail("a QPSPoolAction that lets rules follow hides its pool; use PoolAction with MaxQPSRule")
  end

  function QPSPoolAction(...)
    if select(3, ...) == false then refuse_unseen_pool() end
    local made_action = qps_pool_action(...)
    by_rate[made_action] = true
    return made_action
  end

  function ContinueAction(inner)
    if by_rate[inner] then refuse_unseen_pool() end
    return continue_action(deferred[inner] or inner)
  end

  function PoolAction(pool, stop)
    if type(pool) ~= "string" then binding.fail("PoolAction takes the name of a pool, not a %s", type(pool)) end
    local tag = pool_tag(settings, pool)
    binding.check_tag(tag)
    watch_pool(settings, pool)
    local final = action("answer_or", "Pool", pool, tag)
    deferred[final] = action("choose_pool", pool, tag)
    return stop == false and ContinueAction(final) or final
  end

  function AllowAction()
    local final = action("answer_or", "Allow")
    deferred[final] = allow_action()
    return final
  end

  function LuaAction(script)
    return lua_action(type(script) == "function" and record_pool(settings, script) or script)
  end
end

local larder = {}

-- Installs the cache. `given` is a table with the optional fields dir, library, tag, serve_stale, ecs and
-- upstream_dnssec.
function larder.setup(given)
  local settings = binding.settings(given, here .. "../")
  if package.loaded.liblarder then binding.fail("setup was called twice; remove one of the lines") end
  local yaml_file = dofile(here .. "yaml.lua")
  if yaml_file then
    binding.fail("dnsdist puts the rules of '%s' after the cache, so a hit would skip them; configure it in Lua alone",
      yaml_file)
  end
  if not (LuaFFIPerThreadResponseAction and pcall(function() return ffi.C.dnsdist_ffi_dnsquestion_get_header end)) then
    binding.fail("this dnsdist lacks the FFI that the plug-in needs; use one from 1.7 to 2.1")
  end
  -- Load the library now, because dnsdist's threads may lack the privilege to read it.
  package.loaded.liblarder = binding.load(settings)

  local code = action_code_generator(settings)
  handle_earlier_rules(settings)
  wrap_actions(settings, code)
  if settings.ecs then SetECSAction = refuse_unseen_subnet end
  watch_pool(settings, "")
  keep_last(addAction, rmRule, AllRule(), LuaFFIPerThreadAction(code("answer_or", "None")), "larder-answer",
    { "addAction", "rmRule", "mvRule", "mvRuleToTop", "topRule", "setRules", "clearRules" })
  keep_last(addResponseAction, rmResponseRule, TagRule(MISS_LABEL), LuaFFIPerThreadResponseAction(code("store")),
    "larder-store", { "addResponseAction", "rmResponseRule", "mvResponseRule", "mvResponseRuleToTop", "topResponseRule",
      "clearResponseRules" })
  if settings.serve_stale > 0 and addTimeoutResponseAction then
    keep_last(addTimeoutResponseAction, rmTimeoutResponseRule, TagRule(MISS_LABEL),
      LuaFFIPerThreadResponseAction(code("answer_timeout")), "larder-timeout", { "addTimeoutResponseAction",
        "rmTimeoutResponseRule", "mvTimeoutResponseRule", "mvTimeoutResponseRuleToTop", "clearTimeoutResponseRules" })
  end
end

return larder
