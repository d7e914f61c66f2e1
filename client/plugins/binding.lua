-- Declares liblarder's C API to LuaJIT, as larder.h does to C, and holds the code that the Lua plug-ins share.
local ffi = require("ffi")

local binding = { OK = 0, MISS = 1, UDP = 0, TCP = 1, MAX_REPLY_SIZE = 65535, MAX_TAG_SIZE = 64 }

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

    int larder_open(const char* directory, larder_cache** cache);
    int larder_set_tag(larder_cache* cache, const char* tag);
    int larder_answer(larder_cache* cache, larder_lookup* lookup);
    int larder_store(larder_cache* cache, uint64_t ticket, const uint8_t* response, size_t size);
    void larder_settle(larder_cache* cache);
    const char* larder_maintain(larder_cache* cache);
    const char* larder_status_text(int status);
  ]])
end

function binding.fail(format, ...)
  error("larder: " .. format:format(...), 0)
end

-- Checks the argument of a plug-in's setup(), and returns it with the defaults filled in. `folder` holds this file.
function binding.settings(given, folder)
  local default_library = folder .. (INSTALLED_LIBRARY:sub(1, 1) == "@" and BUILT_LIBRARY or INSTALLED_LIBRARY)
  local settings = { dir = "", library = default_library, tag = "" }
  if given ~= nil and type(given) ~= "table" then
    binding.fail('setup takes a table, as in setup{dir = "/dev/shm/larder"}')
  end
  for name, value in pairs(given or {}) do
    if settings[name] == nil then
      binding.fail("setup has no field '%s'; its fields are dir, library and tag", tostring(name))
    elseif type(value) ~= "string" then
      binding.fail("the field '%s' of setup is a %s; give a string", name, type(value))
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

-- Loads liblarder. It stays loaded for as long as the caller keeps the result.
function binding.load(settings)
  local loaded, library = pcall(ffi.load, settings.library)
  if not loaded then
    binding.fail("cannot load the library (%s); give the path of liblarder.so as setup{library = ...}", library)
  elseif not pcall(function() return library.larder_open end) then
    binding.fail("'%s' is another library; give the path of liblarder.so", settings.library)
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
