-- One page of an index, as members and scores in turn. It works in ranks, so many equal scores cost no scan.
local key, min, max, reverse, limit = KEYS[1], ARGV[1], ARGV[2], ARGV[3] == '1', tonumber(ARGV[4])
local cursor_member, cursor_score = ARGV[5], ARGV[6]

local function count_below(score) return redis.call('ZCOUNT', key, '-inf', '(' .. score) end
local function count_through(score) return redis.call('ZCOUNT', key, '-inf', score) end

-- Lua's own `<` follows the server's locale, while Redis orders members by their bytes.
local function precedes(a, b)
  for i = 1, math.min(#a, #b) do
    if a:byte(i) ~= b:byte(i) then return a:byte(i) < b:byte(i) end
  end
  return #a < #b
end

local first, stop = count_below(min), count_through(max)
if cursor_member then
  local low, high = count_below(cursor_score), count_through(cursor_score)
  while low < high do
    local middle = math.floor((low + high) / 2)
    local member = redis.call('ZRANGE', key, middle, middle)[1]
    if precedes(member, cursor_member) or (member == cursor_member and not reverse) then
      low = middle + 1
    else
      high = middle
    end
  end
  if reverse then stop = math.min(stop, low) else first = math.max(first, low) end
end

local count = math.min(stop - first, limit)
if count <= 0 then return {} end
if reverse then return redis.call('ZREVRANGE', key, -stop, count - stop - 1, 'WITHSCORES') end
return redis.call('ZRANGE', key, first, first + count - 1, 'WITHSCORES')
