// Compares a target's elements with what an `expect` wants of them, and finds what comes closest.

// The elements that the last `expect` was about, for its picture.
let subjects = [];

const distinct = (descriptions) => [...new Map(descriptions.map((one) => [one.role + (one.hint ?? one.name), one])).values()];
const saidBy = (element) => `${readText(element)}${EDGE}${valueOf(element) ?? ''}`;

// Text has the focus if the control that it is on has.
function hasFocus(element) {
  const owner = element.control ?? (markedRole(element) ? element : [...lineage(element)].find((node) => node.tabIndex >= 0));
  return document.hasFocus() && [element, owner].includes(focusedElement());
}

function focusDifference(element, wanted) {
  if (hasFocus(element) === wanted) return null;
  if (!wanted) return ['focused', null];
  const other = focusedElement();
  if (!other || other === document.body) return ['focus', null];
  const { role, name, hint } = describe(other);
  return ['focus', `${role} ${hint ?? name}`.trim()];
}

// What differs between `element` and the wanted traits, if anything: a state, or a property and its content.
function difference(element, { text, value, checked, disabled, focused, color, background }) {
  const control = element.control ?? element;
  if (isTransparent(element)) return ['transparent', null];
  if (text !== null && !pattern(text).test(saidBy(element))) return ['text', plainText(saidBy(element)).slice(0, 300)];
  const values = [valueOf(control), control.localName === 'select' ? control.value : null];
  if (value !== null && !values.includes(value)) return ['value', (values[0] ?? '').slice(0, 300)];
  if (checked !== null && isChecked(element) === null) return ['uncheckable', null];
  if (checked !== null && isChecked(element) !== checked) return [checked ? 'unchecked' : 'checked', null];
  if (disabled !== null && isDisabled(element) !== disabled) return [disabled ? 'enabled' : 'disabled', null];
  const lettering = () => holdersOf(element, text === null ? /[^\s\u0001]/ : pattern(text))[0]?.element ?? element;
  return (focused !== null && focusDifference(element, focused))
    || (color !== null && colourDifference(lettering(), color))
    || (background !== null && backgroundDifference(text === null ? element : lettering(), background))
    || null;
}

function visibleMatches(target) {
  const byName = target.role || target.name || target.ref !== undefined;
  const elements = matches(target, anyElement, !byName).elements.filter(isReachable);
  return target.nth !== undefined && target.ref === undefined ? elements.slice(target.nth, target.nth + 1) : elements;
}

// How alike two texts are, from 0 to 1, by the pairs of letters that they share. All digits count as the same, since
// a wrong number is the usual miss.
function likeness(one, other) {
  const pairs = (text) => {
    const letters = ` ${tidy(text).toLowerCase().replace(/\d+/g, '0')} `.slice(0, 300);
    return new Set(Array.from({ length: letters.length - 1 }, (_, index) => letters.slice(index, index + 2)));
  };
  const [ours, theirs] = [pairs(one), pairs(other)];
  return (2 * [...ours].filter((pair) => theirs.has(pair)).length) / (ours.size + theirs.size);
}

const mostAlike = (wanted, descriptions, least) => descriptions
  .map((one) => ({ one, score: likeness(wanted, one.hint?.replace(/^icon:/, '') ?? one.name) }))
  .filter(({ score }) => score >= least)
  .sort((first, second) => second.score - first.score)
  .map(({ one }) => one);

function nearestText(wanted, row) {
  const holders = holdersOf(document.body, /[^\s\u0001]/).slice(0, 1000).map(({ element }) => element);
  const lines = [...new Set(holders.flatMap((element) => [element, parentOf(element)]))]
    .filter((element) => element && element.textContent.length < 300);
  const near = row ? within(lines, row, anyElement) : lines;
  const texts = near.map((element) => note(plainText(readText(element))));
  return mostAlike(wanted, texts, row ? 0 : 0.3).slice(0, 1);
}

// What else may have been meant by a target that matches nothing.
function nearest(target) {
  const { role, name, text, within: row, nth } = target;
  if (nth !== undefined) {
    const fewer = matches(target, anyElement).elements;
    if (fewer.length) return fewer.slice(0, 6).map(placed);
  }
  const wanted = name ?? text;
  if (row && !byText(row, false).elements.length) return nearestText(row);
  const narrowed = (elements) => (row ? within(elements, row, anyElement) : elements).slice(0, 1000);
  const sameName = wanted ? narrowed(byRole({ name: wanted }).elements) : [];
  if (sameName.length) return distinct(sameName.map(describe)).slice(0, 6);
  if (!role) return nearestText(wanted, row);
  // What was taken for a button is often a link or a tab.
  const controls = wanted ? narrowed(everyElement().filter((one) => CONTROLS.has(markedRole(one)) && isReachable(one))) : [];
  const alike = mostAlike(wanted, controls.map(describe), 0.5);
  return mostAlike(wanted ?? '', distinct([...narrowed(byRole({ role }).elements).map(describe), ...alike]), 0).slice(0, 6);
}

function isHiddenText({ role, name, text, within: row, nth }) {
  if (role || name || row || nth !== undefined || !text || !document.body) return false;
  const expression = pattern(text);
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const { data, parentElement } = walker.currentNode;
    if (expression.test(data) && !parentElement.closest('script, style, noscript, textarea')) return true;
  }
  return false;
}

function examine(target, traits) {
  const elements = visibleMatches(target);
  const differences = elements.map((element) => difference(element, traits));
  const fitting = elements.filter((_, index) => differences[index] === null);
  subjects = fitting.length ? fitting : elements.slice(0, 1);
  // Of several that say something else, the one that comes closest is the one that was meant.
  const misses = differences.filter(Boolean).map((one) => ({ one, name: one[1] ?? '' }));
  const isMissing = !elements.length && target.ref === undefined;
  return {
    count: fitting.length,
    texts: fitting.slice(0, 13).map((element) => (plainText(saidBy(element)) || nameOf(element)).slice(0, 100)).filter(Boolean),
    difference: mostAlike(traits.text ?? traits.value ?? '', misses.slice(0, 200), 0)[0]?.one ?? null,
    nearest: isMissing ? nearest(target) : [],
    isHidden: isMissing && isHiddenText(target),
  };
}
