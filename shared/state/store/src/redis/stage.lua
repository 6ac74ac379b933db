-- Stores parts of blobs ahead of their commit. They expire if it never comes.
-- ARGV: the time to live, then a part's number and bytes for each key.
for i, key in ipairs(KEYS) do
  redis.call('HSET', key, ARGV[2 * i], ARGV[2 * i + 1])
  redis.call('PEXPIRE', key, ARGV[1])
end
