// The order in which a reader meets texts on screen: top to bottom, then left to right.

function byPosition(one, other) {
  const shared = Math.min(one.bottom, other.bottom) - Math.max(one.top, other.top);
  const isOneLine = shared > Math.min(one.height, other.height) / 2;
  return isOneLine ? one.left - other.left : one.top - other.top;
}

// Where `element` says the text, which may be in several places of its own words.
function boxesOf(element, expression) {
  const texts = [...childrenOf(element)].filter((node) => node.nodeType === Node.TEXT_NODE);
  const boxes = texts.flatMap((node) => [...node.data.matchAll(new RegExp(expression, 'gi'))].flatMap((match) => {
    const range = new Range();
    range.setStart(node, match.index);
    range.setEnd(node, match.index + match[0].length);
    return [...range.getClientRects()].slice(0, 1);
  }));
  return boxes.length ? boxes : [element.getBoundingClientRect()];
}

// Every place in `roots` that says `text`. Exact matches hide partial ones, as they do for a target.
function placesOf(text, roots) {
  const expression = pattern(text);
  const holders = roots.flatMap((root) => {
    const inside = holdersOf(root, expression);
    const own = inside.length || root === document.documentElement ? '' : valueOf(root) || labelOf(root);
    const found = expression.test(own) ? [{ element: root, text: own }] : inside;
    return found.filter(({ element }) => !isTransparent(element)).map((holder) => ({ element: { ...holder, root }, text: holder.text }));
  });
  // Of matches that lie in one another, the innermost is the row.
  const places = new Map(best(holders, text).elements.map((holder) => [holder.element, holder]));
  return [...places.values()].flatMap(({ element, root }) => boxesOf(element, expression).map((box) => ({ text, element, root, box })));
}

function order(target, traits, texts) {
  const roots = target ? visibleMatches(target).filter((element) => !difference(element, traits)) : [document.documentElement];
  const places = [...new Set(texts)].flatMap((text) => placesOf(text, roots.filter(Boolean)));
  // Cards that stand side by side are read one after the other, wherever their words are.
  const areApart = (one, other) => !encloses(one, other) && !encloses(other, one);
  places.sort((one, other) => (areApart(one.root, other.root)
    && byPosition(one.root.getBoundingClientRect(), other.root.getBoundingClientRect())) || byPosition(one.box, other.box));
  // One place cannot stand for two texts, as "Buy milk" would for "Buy" and "Buy milk".
  const met = [];
  for (const place of places) {
    const last = met.at(-1);
    if (place.text === texts[met.length] && !(last?.element === place.element && !byPosition(last.box, place.box))) met.push(place);
  }
  const holds = met.length === texts.length;
  subjects = (holds ? met : places).map(({ element }) => element);
  const found = places.map(({ text }) => text);
  return { holds, found: found.slice(0, 13), missing: texts.filter((text) => !found.includes(text)) };
}
