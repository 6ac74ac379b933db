// Gives `Math.random` a repeatable sequence during a check.

const trueRandom = Math.random;

function placeAmongFrames(frame = window) {
  if (frame === frame.parent) return '';
  const siblings = Array.from({ length: frame.parent.length }, (_, index) => frame.parent[index]);
  return `${placeAmongFrames(frame.parent)}/${siblings.indexOf(frame)}`;
}

// `randomness` is the same for all documents that one action loads, so their place and how they were reached tell
// them apart. Their address does not count, as it may hold an id that the server chose.
function seed(randomness) {
  Math.random = trueRandom;
  if (!randomness) return;
  const key = `${randomness} ${placeAmongFrames()} ${history.length} ${navigation.activation?.navigationType}`;
  let state = 0x811c9dc5;
  for (const letter of key) state = Math.imul(state ^ letter.charCodeAt(0), 0x01000193);
  // SplitMix32.
  const next = () => {
    state = (state + 0x9e3779b9) | 0;
    const once = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    const twice = Math.imul(once ^ (once >>> 15), 0x735a2d97);
    return (twice ^ (twice >>> 15)) >>> 0;
  };
  // All 53 bits are filled, since ids are often cut from a number's digits.
  Math.random = () => (next() * 2 ** 21 + (next() >>> 11)) / 2 ** 53;
}
