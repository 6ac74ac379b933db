// What an element is, what it is called, and whether it can be seen.

const NAME_LIMIT = 100;
const words = (text) => new Set(text.split(' '));
const TAG_ROLES = new Map(Object.entries({
  article: 'article', aside: 'complementary', audio: 'audio', button: 'button', canvas: 'canvas', dialog: 'dialog',
  fieldset: 'group', footer: 'contentinfo', form: 'form', h1: 'heading', h2: 'heading', h3: 'heading', h4: 'heading',
  h5: 'heading', h6: 'heading', header: 'banner', iframe: 'iframe', img: 'img', li: 'listitem', main: 'main',
  meter: 'meter', nav: 'navigation', ol: 'list', option: 'option', output: 'status', progress: 'progressbar',
  summary: 'button', svg: 'img', table: 'table', td: 'cell', textarea: 'textbox', th: 'columnheader', tr: 'row',
  ul: 'list', video: 'video',
}));
const INPUT_ROLES = {
  button: 'button', checkbox: 'checkbox', file: 'button', image: 'button', number: 'spinbutton', radio: 'radio',
  range: 'slider', reset: 'button', search: 'searchbox', submit: 'button',
};
const CONTROLS = words('audio button canvas checkbox clickable combobox link listbox menuitem menuitemcheckbox '
  + 'menuitemradio option radio searchbox slider spinbutton switch tab textbox treeitem video');
const NAMED_BY_CONTENT = words('button checkbox clickable heading link menuitem menuitemcheckbox menuitemradio option '
  + 'radio switch tab treeitem');
const CELLS = words('cell columnheader gridcell rowheader');
const UNREAD = words('head iframe noscript script select style template textarea title desc defs canvas video audio');

const ICON_CLASS = /^(?:lucide|fa|bi|mdi|ri|ti|ph|feather|(?:tabler-)?icon(?:-tabler)?)-(.+)/;
const ICON_STYLE = /^(solid|regular|light|brands|bold|fill|fw|xs|sm|md|lg|xl|\dx|tabler|btn|button|only)$/;

const tidy = (text) => String(text ?? '').replace(/\s+/g, ' ').trim();
const isCut = (name) => name.length >= NAME_LIMIT - 1;
const shadowOf = (element) => element.shadowRoot ?? shadowRoots.get(element);
const parentOf = (node) => slotOf(node) ?? node.parentElement ?? node.parentNode?.host ?? null;
const isEditingHost = (element) => element.isContentEditable && !element.parentElement?.isContentEditable;
const isToggle = (element) => element.localName === 'input' && ['checkbox', 'radio'].includes(element.type);
const isFileInput = (element) => element.localName === 'input' && element.type === 'file';

// `assignedSlot` keeps the slots of a closed shadow root secret.
function slotOf(node) {
  const root = shadowRoots.get(node.parentElement);
  if (root?.mode !== 'closed') return node.assignedSlot;
  return [...root.querySelectorAll('slot')].find((slot) => slot.assignedNodes().includes(node));
}

function* lineage(node) {
  for (; node; node = parentOf(node)) yield node;
}

function encloses(outer, inner) {
  for (const node of lineage(inner)) if (node === outer) return true;
  return false;
}

// The children as they are drawn: through shadow roots and slots, and without what is folded away.
function childrenOf(element) {
  if (UNREAD.has(element.localName)) return [];
  if (element.localName === 'details' && !element.open) return element.querySelectorAll(':scope > summary');
  const slotted = element.localName === 'slot' ? element.assignedNodes() : [];
  return slotted.length ? slotted : (shadowOf(element) ?? element).childNodes;
}

function isDrawn(element) {
  if (element.checkVisibility({ visibilityProperty: true })) return true;
  const parent = parentOf(element);
  return getComputedStyle(element).display === 'contents' && !!parent && isDrawn(parent);
}

// Styled toggles and file pickers hide the input and show its label.
function isReachable(element) {
  if (isDrawn(element)) return true;
  return (isToggle(element) || isFileInput(element)) && [...element.labels].some(isDrawn);
}

// Whether nothing inside can be seen or used: not laid out, faded or moved out of reach, or folded to nothing.
function isGone(element, style) {
  if (style.display === 'none' || style.contentVisibility === 'hidden') return true;
  if (style.opacity === '0' && style.pointerEvents === 'none') return true;
  if (isParked(element, style)) return true;
  return style.overflowY === 'hidden' && element !== document.body && element !== document.documentElement
    && style.display !== 'inline' && style.display !== 'contents' && !(element.clientHeight && element.clientWidth);
}

// Where no scrolling leads: a closed drawer beside the viewport, or a box far beyond the page's start.
function isParked(element, { position }) {
  if (position !== 'fixed' && position !== 'absolute') return false;
  const { width, left, right, bottom } = element.getBoundingClientRect();
  if (position === 'fixed' && width > 0 && (right <= 0 || left >= innerWidth)) return true;
  return Math.min(element.offsetTop, element.offsetLeft) < -9000 && Math.min(bottom + scrollY, right + scrollX) < 0;
}

function isOnlySpoken(element, { position, overflowY }) {
  return position !== 'static' && overflowY === 'hidden' && element.clientWidth <= 1 && element.clientHeight <= 1;
}

function isTransparent(element) {
  return element.localName !== 'input' && [...lineage(element)].some((node) => getComputedStyle(node).opacity === '0');
}

function isClickable(element) {
  if (element === document.body || element === document.documentElement || element.control) return false;
  if (!listening.has(element) && !element.onclick && element.closest('label')?.control) return false;
  if (element.getAttribute('draggable') === 'true') return true;
  const points = (node) => ['pointer', 'grab', 'move'].includes(getComputedStyle(node).cursor);
  if (points(element) && !points(parentOf(element))) return true;
  const listens = listening.has(element) || element.onclick || element.ondblclick || element.onmousedown || element.onpointerdown;
  // A listener above real controls is there for them, and React's root listens for all that may ever be in it.
  return !!listens && !Object.keys(element).some((key) => key.startsWith('__reactContainer'))
    && !element.querySelector('a[href], button, input, select, textarea');
}

// The role that the markup gives, which is much quicker to find than whether an element takes clicks.
function markedRole(element) {
  const given = element.getAttribute('role')?.trim().split(/\s/)[0];
  if (given && !['none', 'presentation', 'generic'].includes(given)) return given === 'image' ? 'img' : given;
  const tag = element.localName;
  if (tag === 'input') return INPUT_ROLES[element.type] ?? 'textbox';
  if (tag === 'select') return element.multiple || element.size > 1 ? 'listbox' : 'combobox';
  if (tag === 'a' && element.hasAttribute('href')) return 'link';
  if (tag === 'section' && element.matches('[aria-label], [aria-labelledby]')) return 'region';
  if (isEditingHost(element)) return 'textbox';
  return TAG_ROLES.get(tag);
}

const roleOf = (element) => markedRole(element) ?? (isClickable(element) ? 'clickable' : null);

function spokenText(element, skipped) {
  let text = '';
  for (const child of childrenOf(element)) {
    if (text.length > 20 * NAME_LIMIT) break;
    if (child.nodeType === Node.TEXT_NODE) text += child.data;
    if (child.nodeType !== Node.ELEMENT_NODE || child === skipped || child.ariaHidden === 'true') continue;
    const { display } = getComputedStyle(child);
    if (display === 'none') continue;
    const inner = child.ariaLabel || child.getAttribute('alt') || spokenText(child, skipped);
    text += display === 'inline' && child.localName !== 'br' ? inner : ` ${inner} `;
  }
  return text;
}

// The name that an author gave, as opposed to one taken from the content.
function labelOf(element) {
  const root = element.getRootNode();
  const sources = element.getAttribute('aria-labelledby')?.split(/\s+/).map((id) => root.getElementById?.(id)?.textContent);
  const caption = (['fieldset', 'table'].includes(element.localName) || element instanceof SVGElement)
    && element.querySelector(':scope > :is(legend, caption, title)');
  const isButton = element.localName === 'input' && ['button', 'submit', 'reset'].includes(element.type);
  return tidy(sources?.join(' ')) || tidy(element.ariaLabel)
    || (!element.matches('button:not([role])') && tidy(labelsOf(element).map((label) => spokenText(label, element)).join(' ')))
    || tidy(element.getAttribute('alt') || (caption && caption.textContent) || (isButton && (element.value || element.type)) || '');
}

// `element.labels` searches the whole document, which is quadratic over a long table of inputs.
let labelIndex = null;
function labelsOf(element) {
  if (!('labels' in element)) return [];
  if (element.getRootNode() !== document) return [...(element.labels ?? [])];
  labelIndex ??= Map.groupBy(document.querySelectorAll('label'), (label) => label.control);
  return labelIndex.get(element) ?? [];
}

function accessibleName(element, role) {
  return labelOf(element) || (NAMED_BY_CONTENT.has(role) && tidy(spokenText(element)))
    || tidy(element.getAttribute('placeholder') || element.getAttribute('title'));
}

function nameOf(element, role = roleOf(element)) {
  const name = accessibleName(element, role) || (CONTROLS.has(role) && hintOf(element, role)) || '';
  return name.slice(0, NAME_LIMIT).trim();
}

// Something to tell nameless controls apart by.
function hintOf(element, role) {
  if (NAMED_BY_CONTENT.has(role) && tidy(element.textContent)) return tidy(element.textContent);
  if (element.id) return `#${element.id}`;
  return ['clickable', 'button', 'link'].includes(role) && element.classList.length ? `.${element.classList[0]}` : '';
}

const hasName = (element, role) => !!(accessibleName(element, role) || tidy(element.querySelector('svg > title')?.textContent));

// What icon sets leave of an icon's name: in a class, an attribute, a sprite's id or a file's name.
function iconOf(element) {
  const marks = (icon) => {
    const classes = [...icon.classList].map((name) => name.match(ICON_CLASS)?.[1]).filter((name) => name && !ICON_STYLE.test(name));
    const source = icon.matches('use, img') && (icon.getAttribute('href') ?? icon.getAttribute('xlink:href') ?? icon.getAttribute('src'));
    return [...['data-icon', 'data-lucide', 'icon'].map((name) => icon.getAttribute(name)), classes[0],
      icon.getAttribute('data-testid')?.match(/^(\w+)Icon$/)?.[1], source && source.match(/(?:^|[#/])([\w-]{1,40})(\.\w+)?$/)?.[1]];
  };
  const name = [element, ...element.querySelectorAll('*')].slice(0, 5).flatMap(marks).find(Boolean);
  return name ? `icon:${name}` : '';
}

// What a report shows of a control that has no name. A target may give it in place of one.
function standInName(element, role) {
  if (!CONTROLS.has(role) || hasName(element, role)) return undefined;
  const hint = (iconOf(element) || hintOf(element, role)).slice(0, NAME_LIMIT);
  return hint || role === 'button' || role === 'link' ? hint : undefined;
}

function valueOf(element) {
  if (element.localName === 'select') return [...element.selectedOptions].map((option) => option.label).join(', ');
  if (isFileInput(element)) return [...element.files].map((file) => file.name).join(', ');
  if (isToggle(element) || (element.localName === 'input' && INPUT_ROLES[element.type] === 'button')) return null;
  if (element.matches('input, textarea, progress, meter')) return String(element.value);
  if (isEditingHost(element) || element.matches('button[role=combobox]')) return element.innerText.trim();
  return element.ariaValueText ?? element.ariaValueNow;
}

function isChecked(element) {
  const control = element.control ?? element;
  if (isToggle(control)) return control.checked;
  const state = control.ariaChecked ?? control.ariaPressed ?? control.ariaSelected;
  return state === null ? null : state === 'true';
}

// A card that cannot be dragged just now says that it is disabled, and the controls on it still work.
function isDisabled(element) {
  const control = element.control ?? element;
  return control.ariaDisabled === 'true' || !!control.closest(':disabled:not(fieldset), [aria-disabled=true]:not([aria-roledescription])');
}

function describe(element) {
  const role = roleOf(element);
  const name = nameOf(element, role) || tidy(element.innerText).slice(0, 60) || hintOf(element, 'clickable');
  return { role: role ?? element.localName, name, hint: standInName(element, role) };
}
