// The page as a tree of roles and text. A node is a string, or the fields of `Element` in outline.rs.

const NODE_LIMIT = 50000;
const DEPTH_LIMIT = 30;
const TEXT_LIMIT = 2000;
const OPTION_LIMIT = 25;
const SCOPES = words('alertdialog complementary dialog form grid iframe list main menu navigation region table tabpanel tree');
const TYPED_INPUTS = words('color date datetime-local file month password time week');

const refs = new WeakMap();
const referents = new Map();
const frameIds = new WeakMap();
const released = new FinalizationRegistry((ref) => referents.delete(ref));

function refOf(element, walk) {
  if (!refs.has(element)) {
    refs.set(element, walk.next);
    referents.set(walk.next, new WeakRef(element));
    released.register(element, walk.next++);
  }
  return refs.get(element);
}

function statesOf(element, role) {
  const states = {
    [element.type]: element.localName === 'input' && TYPED_INPUTS.has(element.type),
    checked: isToggle(element) ? element.checked : element.ariaChecked === 'true',
    mixed: element.indeterminate || element.ariaChecked === 'mixed',
    pressed: element.ariaPressed === 'true',
    selected: element.ariaSelected === 'true',
    current: element.ariaCurrent && element.ariaCurrent !== 'false',
    expanded: element.ariaExpanded === 'true' || (element.localName === 'summary' && element.parentElement?.open),
    collapsed: element.ariaExpanded === 'false' || (element.localName === 'summary' && !element.parentElement?.open),
    disabled: CONTROLS.has(role) && isDisabled(element),
    readonly: element.readOnly,
    required: element.required,
    invalid: element.ariaInvalid === 'true' || (element.willValidate && element.matches(':user-invalid')),
    draggable: element.getAttribute('draggable') === 'true',
    playing: element.paused === false,
    broken: element.localName === 'img' && element.complete && !element.naturalWidth,
  };
  return Object.keys(states).filter((state) => states[state]);
}

function optionsOf(select) {
  const labels = [...select.options].slice(0, OPTION_LIMIT).map((option) => tidy(option.label).slice(0, NAME_LIMIT));
  return select.length > OPTION_LIMIT ? [...labels, `… ${select.length - OPTION_LIMIT} more`] : labels;
}

// Collects nodes, joining the text that flows on one line.
class Flow {
  nodes = [];
  run = '';

  endLine() {
    const text = tidy(this.run);
    if (text) this.nodes.push(text.slice(0, TEXT_LIMIT + 1));
    this.run = '';
    return this.nodes;
  }

  add(node) {
    this.endLine().push(node);
  }
}

function visitChildren(element, style, flow, walk, depth) {
  for (const child of childrenOf(element)) {
    if (walk.left <= 0) return;
    if (child.nodeType === Node.ELEMENT_NODE) {
      visit(child, flow, walk, depth);
    } else if (child.nodeType === Node.TEXT_NODE && style.visibility === 'visible') {
      if (!walk.said?.includes(tidy(child.data))) flow.run += child.data;
      if (child.data.trim()) walk.left--;
    }
  }
}

function contentOf(element, style, walk, depth) {
  const flow = new Flow();
  visitChildren(element, style, flow, walk, depth + 1);
  const nodes = flow.endLine();
  const names = new Set(nodes.map((node) => node.name));
  return nodes.filter((node) => !names.has(node));
}

// The bars of a chart and the cells of a heat map often say what they are in a tooltip alone.
function isLabelled(element) {
  if (element instanceof SVGElement) return !!labelOf(element);
  return !!element.ariaLabel || (!!element.title && !element.textContent.trim());
}

function visit(element, flow, walk, depth) {
  if ((element.ariaHidden === 'true' && !element.matches(BEHIND_A_LAYER)) || element.inert) return;
  const style = getComputedStyle(element);
  if (isGone(element, style) && !(element.localName === 'input' && isReachable(element))) return;
  const shown = style.visibility === 'visible' || isReachable(element);
  const transparent = style.opacity === '0' && element.localName !== 'input';
  let role = shown ? roleOf(element) ?? (transparent || isLabelled(element) ? 'group' : null) : null;
  if (CELLS.has(role) && !isClickable(element)) {
    const content = contentOf(element, style, walk, depth - 1);
    for (const node of content.length ? content : [tidy(element.ariaLabel || element.title)]) flow.add(node);
    return;
  }
  if (role === 'rowgroup' || (depth > DEPTH_LIMIT && !CONTROLS.has(role)) || depth > DEPTH_LIMIT + 5) role = null;
  if (role) {
    const node = nodeOf(element, role, style, walk, depth);
    if (node && transparent) node.states = [...(node.states ?? []), 'transparent'];
    if (node) flow.add(node);
    return;
  }
  const breaks = !['inline', 'contents'].includes(style.display) || element.localName === 'br';
  if (breaks) flow.endLine();
  // A label's words are shown once, as its control's name.
  const { said } = walk;
  if (element.control && isReachable(element.control)) walk.said = nameOf(element.control);
  const gap = (side) => (!breaks && parseFloat(style[`margin${side}`]) + parseFloat(style[`padding${side}`]) > 0 ? ' ' : '');
  flow.run += gap('Left');
  visitChildren(element, style, flow, walk, depth);
  flow.run += gap('Right');
  walk.said = said;
  if (breaks) flow.endLine();
}

function nodeOf(element, role, style, walk, depth) {
  walk.left--;
  const node = { role };
  const name = nameOf(element, role);
  const states = statesOf(element, role);
  const clickable = !CONTROLS.has(role) && isClickable(element);
  if (clickable && !states.includes('draggable')) states.push('clickable');
  if (CONTROLS.has(role) || SCOPES.has(role) || clickable) node.ref = refOf(element, walk);
  if (name) node.name = isCut(name) ? `${name}…` : name;
  if (states.length) node.states = states;
  const value = valueOf(element);
  if (value) node.value = element.type === 'password' ? '*'.repeat(Math.min(value.length, 20)) : value.slice(0, TEXT_LIMIT);
  if (states.includes('invalid') && element.validationMessage) node.children = [element.validationMessage];
  if (element.localName === 'select') node.options = optionsOf(element);
  if (element.localName === 'iframe') node.frame = frameIds.get(element) ?? '';
  if (role === 'canvas' || (role === 'clickable' && !element.textContent.trim())) {
    const { x, y, width, height } = element.getBoundingClientRect();
    if (role === 'canvas' || width > 100) node.box = [x, y, width, height].map(Math.round);
  }
  let children = isEditingHost(element) ? [] : contentOf(element, style, walk, depth);
  const saysAll = NAMED_BY_CONTENT.has(role) && !isCut(name);
  if (saysAll && !children.some((child) => child.ref || child.children)) {
    children = children.filter((child) => typeof child === 'string' && child.length > 2 && !name.includes(child));
  } else if (NAMED_BY_CONTENT.has(role) && !labelOf(element) && children.length) {
    delete node.name;
  }
  children = children.filter((child) => child !== node.name);
  if (children.length) node.children = children;
  node.hint = standInName(element, role);
  const isSilent = !node.name && !node.children && !node.value && !node.states;
  const isPicture = role === 'img' && element.clientWidth > 48;
  return isSilent && !CONTROLS.has(role) && role !== 'iframe' && !isPicture ? null : node;
}

const excessWidth = () => Math.max((document.scrollingElement?.scrollWidth ?? 0) - innerWidth, 0);

// `next` is the first unused ref. It comes from outside, so that numbers are unique across frames and pages.
function outline(next, root = document.body ?? document.documentElement) {
  const walk = { next, left: NODE_LIMIT };
  const flow = new Flow();
  if (root) visit(root, flow, walk, 0);
  return {
    nodes: flow.endLine(),
    used: walk.next - next,
    cut: walk.left <= 0,
    title: document.title.slice(0, NAME_LIMIT),
    overflow: excessWidth(),
  };
}
