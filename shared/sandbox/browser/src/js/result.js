// Turns the value of a script into JSON of bounded size.

// It changes nothing but what it made itself, so V8 can run it while it watches for side effects.
function described(value, unwrap = (part) => part) {
  const seen = new Set();
  // Enough to overflow what a report shows, so that the report marks the cut.
  let budget = 5000;
  const json = stringify(unwrap(value), (_, given) => {
    const part = unwrap(given);
    if (budget-- < 0) return undefined;
    if (typeof part === 'string') return part.slice(0, 10000).toWellFormed();
    if (typeof part === 'bigint' || part instanceof Error) return String(part);
    if (typeof part !== 'object' || part === null) return part;
    if (part instanceof Node) return (part.outerHTML ?? part.textContent ?? '').slice(0, 500);
    if (seen.has(part)) return '(repeated)';
    seen.add(part);
    return part[Symbol.iterator] && !Array.isArray(part) ? Iterator.from(part).take(5000).toArray() : part;
  });
  return { truthy: !!value, json: json ?? null };
}

const called = (value) => (typeof value === 'function' ? value() : value);
const result = async (value) => described(await called(value));
const resultNow = (value) => described(called(value));
