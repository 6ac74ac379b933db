// Finds the elements that a target describes.

const ROWS = 'li, tr, article, [role=row], [role=listitem], [role=article]';
const SIMILAR_ROLES = [words('textbox searchbox spinbutton combobox'), words('checkbox switch'), words('combobox listbox select'),
  words('dialog alertdialog'), words('cell gridcell'), words('img image'), words('button clickable')];
// What a custom control keeps beside itself, so that a form submits its value.
const FORM_TWIN = ':is(input, select)[aria-hidden=true][tabindex="-1"]';
// Marks where an element begins or ends: there a word may break, or may go on.
const EDGE = '\u0001';

const plainText = (text) => tidy(text.replaceAll(EDGE, ' '));
const squeeze = (text) => text.replace(/[\s\u0001]+/g, '').toLowerCase();

// Ignores case and spacing, but never matches part of a word or number: "Task 1" is not in "Task 10", nor "10" in
// "10.50". Nor do the digits of neighbouring elements, such as a chart's ticks, make one number.
function pattern(wanted) {
  const text = tidy(isCut(wanted) ? wanted.replace(/…$/, '') : wanted);
  const escaped = (word) => word.replace(/\d+|./gsu, (unit) => `${EDGE}?${unit.replace(/[\\^$.*+?()[\]{}|/]/, '\\$&')}`).slice(2);
  const body = text.split(' ').map(escaped).join(`[\\s${EDGE}]+`);
  const guard = (letter, digit) => (/\d/.test(letter) ? digit : /[a-z]/i.test(letter) ? '[a-z]' : '[]');
  return new RegExp(`(?<!${guard(text[0], '\\d[.,]?')})${body}(?!${guard(text.at(-1), '[.,]?\\d')})`, 'i');
}

function everyElement(element = document.documentElement, found = []) {
  if (!element || (isGone(element, getComputedStyle(element)) && element.localName !== 'input')) return found;
  found.push(element);
  for (const child of childrenOf(element)) if (child.nodeType === Node.ELEMENT_NODE) everyElement(child, found);
  return found;
}

// The visible text of `element`. Given a regular expression, also collects the innermost elements that match it.
// Text for screen readers alone counts only if `element` is the one that was asked for.
function readText(element, expression, found, isInner = false) {
  const style = getComputedStyle(element);
  if (isGone(element, style) || (isInner && isOnlySpoken(element, style))) return '';
  const before = found?.length;
  let text = element.matches('input:is([type=button], [type=submit])') ? element.value : '';
  for (const child of childrenOf(element)) {
    if (child.nodeType === Node.TEXT_NODE && style.visibility === 'visible') text += child.data;
    if (child.nodeType === Node.ELEMENT_NODE) text += EDGE + readText(child, expression, found, true) + EDGE;
  }
  text = text.replace(/\u0001{2,}/g, EDGE);
  if (found && found.length === before && expression.test(text)) found.push({ element, text });
  return text;
}

// The innermost elements in `root` whose visible text matches, each with that text.
function holdersOf(root, expression) {
  const found = [];
  if (root) readText(root, expression, found);
  return found;
}

// Exact matches hide partial ones, unless `all` are wanted.
function best(candidates, wanted, all) {
  const exact = all ? [] : candidates.filter(({ text }) => squeeze(text) === squeeze(wanted));
  return { exact: exact.length > 0, elements: (exact.length ? exact : candidates).map(({ element }) => element) };
}

const anyElement = () => true;

function byText(text, all, admits = anyElement) {
  const found = holdersOf(document.documentElement, pattern(text));
  return best(found.filter(({ element }) => admits(element)), text, all);
}

function byRole({ role, name, text }, all, admits = anyElement) {
  const drawn = everyElement();
  const wanted = name ?? text;
  const expression = wanted && pattern(wanted);
  const among = (fits) => {
    const read = fits('clickable') ? roleOf : markedRole;
    const roles = drawn.map((element) => [element, read(element)]);
    const elements = roles.filter(([element, has]) => has && fits(has) && isReachable(element) && !element.matches(FORM_TWIN));
    if (!wanted) return { exact: false, elements: elements.map(([element]) => element).filter(admits) };
    const named = elements.flatMap(([element, has]) => {
      const own = nameOf(element, has);
      const other = element.getAttribute('placeholder') || (role && (text || !own) ? readText(element) : '');
      const icon = wanted.startsWith('icon:') && standInName(element, has) === wanted ? wanted : '';
      const whole = isCut(own) ? accessibleName(element, has) || '' : '';
      const match = [own, whole, other, icon].find((candidate) => expression.test(candidate));
      return match && admits(element) ? [{ element, text: match }] : [];
    });
    return best(named, wanted, all);
  };
  const found = among((has) => !role || has === role);
  const isSimilar = (has) => SIMILAR_ROLES.some((group) => group.has(role) && group.has(has));
  return found.elements.length || !wanted ? found : among(isSimilar);
}

const isTwin = (one, other) => one.localName === other.localName && one.classList[0] === other.classList[0];

// Climbs from the text to the nearest candidates, but never out of the text's own row into its neighbours.
function within(candidates, text, admits) {
  const holders = new Map();
  for (const candidate of candidates) {
    for (const node of lineage(candidate)) holders.get(node)?.push(candidate) ?? holders.set(node, [candidate]);
  }
  const labelled = [...holders.keys()].filter((node) => squeeze(labelOf(node)) === squeeze(text));
  const kept = new Set();
  for (const anchor of labelled.length ? labelled : byText(text, false, admits).elements) {
    for (const node of lineage(anchor)) {
      if (node === document.body) break;
      holders.get(node)?.forEach((candidate) => kept.add(candidate));
      if (holders.has(node) || node.matches(ROWS)) break;
      const siblings = node.childElementCount && node.className ? [...(node.parentElement?.children ?? [])] : [];
      if (node !== anchor && siblings.some((other) => holders.has(other) && isTwin(node, other))) break;
    }
  }
  return candidates.filter((candidate) => kept.has(candidate));
}

// Every match that `admits` lets in, before `nth` picks one.
function matches(target, admits, all = false) {
  if (target.ref !== undefined) {
    const element = referents.get(target.ref)?.deref();
    return { exact: true, elements: element?.isConnected ? [element] : [] };
  }
  const search = (every) => (target.role || target.name ? byRole(target, every, admits) : byText(target.text, every, admits));
  const found = search(all);
  if (!target.within) return found;
  const elements = within(found.elements, target.within, admits);
  if (elements.length) return { ...found, elements };
  return { exact: false, elements: within(search(true).elements, target.within, admits) };
}

// The first text near `element` that is not its own, such as the title of its row.
function neighbourText(element) {
  for (const holder of [...lineage(element)].slice(1, 6)) {
    if (holder === document.body) break;
    const walker = document.createTreeWalker(holder, NodeFilter.SHOW_TEXT);
    for (let steps = 0; walker.nextNode() && steps < 50; steps++) {
      const { data, parentElement } = walker.currentNode;
      const isTitle = /\p{L}/u.test(data) && !element.contains(parentElement) && !parentElement.closest('button, select');
      if (isTitle && isDrawn(parentElement) && tidy(data).length <= NAME_LIMIT) return tidy(data);
    }
  }
  return null;
}
