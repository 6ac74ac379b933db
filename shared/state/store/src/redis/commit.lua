-- Checks a commit's requirements, then applies its writes. Returns 0, or the 1-based place of the requirement that
-- failed. Redis cannot roll back, so all that can fail happens before the first write or is the first write.
--
-- KEYS: this commit's marker, then markers that are no longer needed.
-- ARGV: the header below, then five values for each requirement and each write: kind, key, and up to three operands.
local marker = KEYS[1]
local marker_ttl, is_resend, is_essential = ARGV[1], ARGV[2] == '1', ARGV[3] == '1'
local WIDTH, FIRST_REQUIRE = 5, 5
local first_write = FIRST_REQUIRE + ARGV[4] * WIDTH
local MAX_NUMBER = 2 ^ 53 - 1
local call = redis.call

local earlier_outcome = call('GET', marker)
if earlier_outcome then return tonumber(earlier_outcome) end

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function counter(key) return tonumber(call('GET', key) or 0) end

local function holds(kind, key, operand)
  if kind == 'version' then return call('GETRANGE', key, 0, #operand - 1) == operand end
  if kind == 'absent' then return call('EXISTS', key) == 0 end
  if kind == 'at-most' then return counter(key) <= tonumber(operand) end
  if kind == 'length' then return call('LLEN', key) == tonumber(operand) end
  local score = call('ZSCORE', key, operand)
  return score and tonumber(score) <= now
end

-- A full Redis refuses a script's first write if that write takes memory, and lets all later ones through.
-- So a deletion, even of nothing, exempts the rest of the script.
local function proceed_when_full() call('DEL', marker) end

for at = FIRST_REQUIRE, first_write - 1, WIDTH do
  if not holds(unpack(ARGV, at, at + 2)) then
    local place = (at - FIRST_REQUIRE) / WIDTH + 1
    -- An earlier copy may still be on its way, and must not succeed after the caller has been refused.
    if is_resend then
      proceed_when_full()
      call('SET', marker, place, 'PX', marker_ttl)
    end
    return place
  end
end
if first_write > #ARGV then return 0 end

local sums = {}
for at = first_write, #ARGV, WIDTH do
  local kind, key, a, b, c = unpack(ARGV, at, at + 4)
  if kind == 'add' then
    sums[key] = (sums[key] or counter(key)) + tonumber(a)
    if math.abs(sums[key]) > MAX_NUMBER then return redis.error_reply('OUTOFRANGE ' .. b) end
  elseif kind == 'delete' then
    sums[key] = 0
  elseif kind == 'staged-blob' and call('HLEN', b) ~= tonumber(c) then
    return redis.error_reply('UNSTAGED parts of a blob were lost')
  end
end

if is_essential then proceed_when_full() end
call('SET', marker, 0, 'PX', marker_ttl)
if #KEYS > 1 then call('DEL', unpack(KEYS, 2)) end

local function score(form, number) return form == 'after' and string.format('%.0f', now + number) or number end

-- A scope is a set of hashes, and each blob a Redis hash of numbered parts. This matches `Keys::blob`.
local function blob_key(scope, hash) return (scope:gsub(':blobs:', ':blob:' .. hash .. ':', 1)) end

for at = first_write, #ARGV, WIDTH do
  local kind, key, a, b, c = unpack(ARGV, at, at + 4)
  if kind == 'put' then call('SET', key, a .. b)
  elseif kind == 'append' then call('RPUSH', key, a)
  elseif kind == 'delete' then call('UNLINK', key)
  elseif kind == 'index' then call('ZADD', key, score(b, c), a)
  elseif kind == 'index-if-absent' then call('ZADD', key, 'NX', score(b, c), a)
  elseif kind == 'unindex' then call('ZREM', key, a)
  elseif kind == 'add' then call('INCRBY', key, a)
  elseif kind == 'blob' then
    if call('SADD', key, a) == 1 then call('HSET', blob_key(key, a), 0, b) end
  elseif kind == 'staged-blob' then
    call('SADD', key, a)
    call('PERSIST', b)
    call('RENAME', b, blob_key(key, a))
  elseif kind == 'delete-blobs' then
    for _, hash in ipairs(call('SMEMBERS', key)) do call('UNLINK', blob_key(key, hash)) end
    call('UNLINK', key)
  end
end
return 0
