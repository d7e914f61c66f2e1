-- Declares liblarder's C API to LuaJIT, as larder.h does to C, and holds the code that the Lua plug-ins share.
local ffi = require("ffi")

local binding = {
  OK = 0, MISS = 1, UDP = 0, TCP = 1, MAX_REPLY_SIZE = 65535, MAX_TAG_SIZE = 64,
  SERVE_STALE = 5, CLIENT_SUBNETS = 6, IPV4_PREFIX = 7, PASS_DNSSEC_OK = 9, -- Options.
  OVER_TCP = 1, ACCEPT_STALE = 2,                                           -- A request's flags.
  STALE = 1,                                                                -- A result's flag.
}

local SECONDS_IN = { [""] = 1, s = 1, m = 60, h = 3600, d = 86400 }
local MAX_STALE_SECONDS = 30 * SECONDS_IN.d

-- These paths lead from this folder to the library. Installing fills in the first, and a checkout uses the second.
local INSTALLED_LIBRARY = "@LARDER_LIBRARY_FROM_PLUGINS@"
local BUILT_LIBRARY = "../../build/lib/liblarder.so"

if not pcall(ffi.typeof, "larder_lookup") then
  ffi.cdef([[
    typedef struct larder_cache larder_cache;
    typedef struct larder_lookup {
      const uint8_t* query;
      size_t query_size;
      uint8_t* reply;
      size_t reply_capacity;
      int transport;
      int status;
      size_t reply_size;
      uint64_t ticket;
    } larder_lookup;
    typedef struct larder_request {
      uint32_t size;
      uint32_t flags;
      const uint8_t* query;
      size_t query_size;
      const char* name;
      uint32_t type;
      uint32_t reserved;
      const void* client;
      uint8_t* reply;
      size_t reply_capacity;
    } larder_request;
    typedef struct larder_result {
      uint32_t size;
      int status;
      uint32_t flags;
      uint32_t ttl;
      size_t reply_size;
      uint64_t ticket[12];
    } larder_result;

    int larder_open(const char* directory, larder_cache** cache);
    void larder_close(larder_cache* cache);
    int larder_set_option(larder_cache* cache, int option, uint32_t value);
    int larder_set_tag(larder_cache* cache, const char* tag);
    int larder_answer(larder_cache* cache, larder_lookup* lookup);
    int larder_store(larder_cache* cache, uint64_t ticket, const uint8_t* response, size_t size);
    void larder_settle(larder_cache* cache);
    const char* larder_maintain(larder_cache* cache);
    const char* larder_status_text(int status);

    /* An older library lacks these two, so only the fields serve_stale and ecs may lead to them. */
    int larder_find(larder_cache* cache, const larder_request* request, larder_result* result);
    int larder_finish(larder_cache* cache, const larder_request* request, larder_result* result,
                      const uint8_t* response, size_t response_size);
  ]])
end

function binding.fail(format, ...)
  error("larder: " .. format:format(...), 0)
end

local function stale_seconds(value)
  local count, unit = tostring(value):match("^(%d+)([smhd]?)$")
  local seconds = count and tonumber(count) * SECONDS_IN[unit]
  if not seconds or seconds > MAX_STALE_SECONDS then
    binding.fail("the field 'serve_stale' of setup is '%s'; give seconds or a time such as \"1h\", up to \"30d\"",
      tostring(value))
  end
  return seconds
end

-- Checks the argument of a plug-in's setup(), and returns it with the defaults filled in. `folder` holds this file.
function binding.settings(given, folder)
  local default_library = folder .. (INSTALLED_LIBRARY:sub(1, 1) == "@" and BUILT_LIBRARY or INSTALLED_LIBRARY)
  local settings = {
    dir = "", library = default_library, tag = "", serve_stale = 0, ecs = false, upstream_dnssec = "always" }
  if given ~= nil and type(given) ~= "table" then
    binding.fail('setup takes a table, as in setup{dir = "/dev/shm/larder"}')
  end
  for name, value in pairs(given or {}) do
    if settings[name] == nil then
      binding.fail("setup has no field '%s'; its fields are dir, library, tag, serve_stale, ecs and upstream_dnssec",
        tostring(name))
    elseif name == "serve_stale" then
      value = stale_seconds(value)
    elseif name == "upstream_dnssec" and value ~= "always" and value ~= "client" then
      binding.fail("the field 'upstream_dnssec' of setup is '%s'; give \"always\" or \"client\"", tostring(value))
    elseif type(value) ~= type(settings[name]) then
      binding.fail("the field '%s' of setup is a %s; give a %s", name, type(value), type(settings[name]))
    end
    settings[name] = value
  end
  binding.check_tag(settings.tag)
  return settings
end

function binding.check_tag(tag)
  if #tag > binding.MAX_TAG_SIZE then
    binding.fail("the tag '%s' has %d bytes; shorten it to %d", tag, #tag, binding.MAX_TAG_SIZE)
  elseif tag:find("\0", 1, true) then
    -- The library would cut the tag there, and two different tags would share their answers.
    binding.fail("a tag or a pool's name has a NUL byte; remove it")
  end
end

-- Returns false if the library is too old to have the option.
local function has_option(library, settings, option)
  local cache = ffi.new("larder_cache*[1]")
  -- binding.open() reports a cache that cannot be opened.
  if library.larder_open(settings.dir ~= "" and settings.dir or nil, cache) ~= binding.OK then return true end
  local status = library.larder_set_option(cache[0], option, 1)
  library.larder_close(cache[0])
  return status == binding.OK
end

-- Loads liblarder. It stays loaded for as long as the caller keeps the result.
function binding.load(settings)
  local loaded, library = pcall(ffi.load, settings.library)
  if not loaded then
    binding.fail("cannot load the library (%s); give the path of liblarder.so as setup{library = ...}", library)
  elseif not pcall(function() return library.larder_open end) then
    binding.fail("'%s' is another library; give the path of liblarder.so", settings.library)
  elseif (settings.serve_stale > 0 or settings.ecs) and not pcall(function() return library.larder_find end) then
    binding.fail("'%s' is too old for serve_stale and ecs; upgrade it, or remove those fields", settings.library)
  elseif settings.upstream_dnssec == "client" and not has_option(library, settings, binding.PASS_DNSSEC_OK) then
    binding.fail("'%s' is too old for upstream_dnssec; upgrade it, or remove that field", settings.library)
  end
  return library
end

-- Opens a cache handle, which only the calling thread may use.
function binding.open(library, settings)
  local cache = ffi.new("larder_cache*[1]")
  local status = library.larder_open(settings.dir ~= "" and settings.dir or nil, cache)
  if status ~= binding.OK then
    binding.fail("cannot open the cache '%s': %s", settings.dir, ffi.string(library.larder_status_text(status)))
  end
  library.larder_set_tag(cache[0], settings.tag)
  if settings.serve_stale > 0 then library.larder_set_option(cache[0], binding.SERVE_STALE, settings.serve_stale) end
  if settings.ecs then library.larder_set_option(cache[0], binding.CLIENT_SUBNETS, 1) end
  if settings.upstream_dnssec == "client" then library.larder_set_option(cache[0], binding.PASS_DNSSEC_OK, 1) end
  return cache[0]
end

-- Returns a larder_lookup and the buffer for its replies. The caller must keep the buffer alive.
function binding.new_lookup()
  local reply = ffi.new("uint8_t[?]", binding.MAX_REPLY_SIZE)
  return ffi.new("larder_lookup", { reply = reply, reply_capacity = binding.MAX_REPLY_SIZE }), reply
end

-- Returns a function to call about once a second. It calls `log` when the cache's error appears, changes or clears.
function binding.maintainer(library, cache, log)
  local logged
  return function()
    local text = library.larder_maintain(cache)
    local last_error = text ~= nil and ffi.string(text) or nil
    if last_error ~= logged then log("larder: " .. (last_error or "the cache is back")) end
    logged = last_error
  end
end

return binding
