import { createHash } from 'node:crypto';
import { UNCHANGED } from './swap.js';

export interface Script {
  source: string;
  sha: string;
}

/** ARGV starts with `notBefore` and `notAfter`. */
const READ_CLOCK = `
local call = redis.call
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local inTime = now >= ARGV[1] + 0 and now <= ARGV[2] + 0`;

/** Gives the ledger with the offer's draw noted in it, or nothing if the offer does not hold. See `ledger.ts`. */
const DRAW = `
local function draw(text, offer, guessed)
  local id, seen, most, count, step, time, base = match(offer, '^([^~]*)~(%d+)~(%d+)~(%d+)~(%d+)~([^~]*)~(.*)')
  local state, storedId, total, notes = match(text, '^([^~]*)~([^~]*)~(%d+)~([^|]*)$')
  if storedId ~= id or total + 0 < seen + 0 then return end
  local taken = math.min(count + 0, most - total - (most - total) % step)
  if taken < 1 then return end
  if notes == '' then notes = state .. '=' .. total .. ';' end
  local covered = find(notes, '=' .. seen .. ';', 1, true)
  if covered then notes = base .. sub(notes, covered) end
  local at, owed, age, calls, policy, unit = match(guessed, '^(%S+) (%S+) (%S+) (%S+) (%S+ %S+ (%S+) %S+)')
  local unseen, after = total + taken - seen - count, string.format('%d', total + taken)
  local summary = string.format('%s %.0f %s %d %s ', at, owed + unseen * unit, age, calls + unseen, policy)
  return summary .. '~' .. id .. '~' .. after .. '~' .. notes .. time .. '=' .. after .. ';'
end`;

/**
 * After the times, ARGV has the expected texts, a line each, and then JSON arrays: the next texts, their expiries and
 * (if any key has one) each key's group, precedence and offer. An empty expiry leaves the key's as it is.
 * The reply is the time, with `{index, text, drawn}` for each key whose guess was wrong.
 */
export const SWAP_MANY = toScript(String.raw`${READ_CLOCK}
local keys, nexts, expiries = KEYS, cjson.decode(ARGV[4]), cjson.decode(ARGV[5])
local count, texts = #keys, call('MGET', unpack(keys))
for i = 1, count do texts[i] = texts[i] or '' end

local reply = now
if table.concat(texts, '\n') ~= ARGV[3] then
  local find, match, sub = string.find, string.match, string.sub
  ${DRAW}
  reply = { now }
  local nextExpected = string.gmatch(ARGV[3] .. '\n', '([^\n]*)\n')
  local extras, groups, failed = cjson.decode(ARGV[6] or '[]'), {}, {}
  for i = 1, count do
    local text, group, precedence, offer = texts[i], unpack(extras[i] or { 0, '', '' })
    groups[i] = group > 0 and group or -i
    if text ~= nextExpected() then
      local drawn = inTime and offer ~= '' and draw(text, offer, nexts[i])
      if drawn then nexts[i] = drawn else
        failed[groups[i]] = true
        if inTime and precedence ~= '' and text ~= '' then
          local value, rival = match(text, '^([^|]*)|?(.*)$')
          if rival == '' or precedence < rival then
            text = value .. '|' .. precedence
            call('SET', keys[i], text, 'KEEPTTL')
          end
        end
      end
      reply[#reply + 1] = { i - 1, drawn or text, drawn and 1 or 0 }
    end
  end
  for i = 1, count do
    if failed[groups[i]] then nexts[i] = '${UNCHANGED}' end
  end
end

for i = 1, inTime and count or 0 do
  local text, expiry = nexts[i], expiries[i]
  if text == '${UNCHANGED}' then
  elseif text == '' then call('DEL', keys[i])
  elseif expiry == '' then call('SET', keys[i], text, 'KEEPTTL')
  else call('SET', keys[i], text, 'PXAT', expiry) end
end
return reply`);

/** What a lone caller needs. After the times, ARGV has the expected text, the next text and any new expiry. */
export const SWAP_ONE = toScript(`${READ_CLOCK}
local text = call('MGET', KEYS[1])[1] or ''
if text ~= ARGV[3] then return { now, { 0, text, 0 } } end
if not inTime then
elseif ARGV[5] then call('SET', KEYS[1], ARGV[4], 'PXAT', ARGV[5])
else call('SET', KEYS[1], ARGV[4], 'KEEPTTL') end
return now`);

function toScript(source: string): Script {
  return { source, sha: createHash('sha1').update(source).digest('hex') };
}
