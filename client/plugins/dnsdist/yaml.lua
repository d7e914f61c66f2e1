-- Returns the path of the YAML file that dnsdist 2 loads after the Lua configuration, or nil if there is none. dnsdist
-- does not tell Lua, so this works it out from the command line, by dnsdist's own rules.
local DEFAULT_FILE = "/etc/dnsdist/dnsdist.yml"

local function if_present(path)
  local file = io.open(path)
  return file and file:close() and path or nil
end

-- Returns the value of the last -C or --config, which getopt takes in several spellings.
local function config_argument()
  local file = assert(io.open("/proc/self/cmdline"))
  local command_line = file:read("*a")
  file:close()
  local path
  for argument in command_line:gmatch("(%Z*)%z") do
    if path == "" then
      path = argument
    else
      path = argument:match("^%-[cv]*C(.*)") or argument:match("^%-%-con?f?i?g?%f[=%z]=?(.*)") or path
    end
  end
  return path
end

if not enableLuaConfiguration then return nil end -- This function came with YAML.
local path = config_argument()
if not path then return if_present(DEFAULT_FILE) end
if path:find("%.yml$") then return path end
return path:find("%.lua$") and if_present(path:sub(1, -4) .. "yml") or nil
