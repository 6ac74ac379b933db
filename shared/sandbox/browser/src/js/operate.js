// Operations on one element. Each returns its result, or a `Problem` for locate.rs to put into words.

const SET_DIRECTLY = {
  color: '#rrggbb', date: 'YYYY-MM-DD', 'datetime-local': 'YYYY-MM-DDThh:mm', month: 'YYYY-MM', range: '',
  time: 'hh:mm', week: 'YYYY-Www',
};

class Problem {
  constructor(kind, details = []) {
    this.kind = kind;
    this.details = details;
  }
}

const note = (name) => ({ role: '', name: String(name) });

function focusedElement() {
  let element = document.activeElement;
  while (element && shadowOf(element)?.activeElement) element = shadowOf(element).activeElement;
  return element;
}

// A point at which the pointer lands on `element`, scrolling to it if need be.
function aim(element, { offset, needsEnabled, anywhere }) {
  if (needsEnabled && isDisabled(element)) throw new Problem('disabled', [describe(element)]);
  const surfaces = surfacesOf(element);
  // Text that lets the pointer through belongs to the control around it.
  const passes = getComputedStyle(element).pointerEvents === 'none' && !CONTROLS.has(roleOf(element));
  // A styled toggle often lays its input over the words of its label.
  const ownInput = element.closest('label')?.control;
  const lands = (hit) => hit && (hit === ownInput || surfaces.some((surface) => encloses(surface, hit))
    || (passes && hit !== document.documentElement && encloses(hit, element)));
  let cover = null;
  for (const scroll of [false, true]) {
    for (const surface of surfaces) {
      if (scroll) surface.scrollIntoView({ block: 'center', inline: 'center', behavior: 'instant' });
      for (const point of pointsOn(surface, offset)) {
        const hit = elementAt(point);
        if (lands(hit) || (anywhere && element.getRootNode().elementsFromPoint(point.x, point.y).some(lands))) return point;
        cover ??= scroll ? hit : null;
      }
    }
  }
  throw cover ? new Problem('covered', [describe(element), describe(cover)]) : new Problem('hidden', [describe(element)]);
}

// Whether a field is behind a dialog or an overlay matters as much for the keyboard as for the pointer.
function usable(element) {
  const control = element.control ?? element;
  aim(control, { needsEnabled: true });
  return control;
}

function announce(element) {
  element.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
  element.dispatchEvent(new Event('change', { bubbles: true }));
}

// Says how the text must be entered: `done`, `insert` for a field, or `keys` for one key at a time.
function prepareTyping(element, text) {
  const field = usable(element);
  const takesText = field.matches('textarea, input') && !isToggle(field) && roleOf(field) !== 'button';
  if (!takesText && !field.isContentEditable) throw new Problem('notField', [describe(field)]);
  if (field.readOnly) throw new Problem('readOnly', [describe(field)]);
  field.focus();
  if (field.localName === 'input' && field.type in SET_DIRECTLY) {
    const trial = field.cloneNode();
    trial.value = text;
    const fits = field.type === 'range' ? Number(trial.value) === Number(text) : trial.value.toLowerCase() === text.toLowerCase();
    const form = SET_DIRECTLY[field.type] || `${field.min || 0} to ${field.max || 100} in steps of ${field.step || 1}`;
    if (!fits) throw new Problem('badValue', [describe(field), note(form)]);
    // React replaces the instance's setter, and ignores an event for a value that went through its own.
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value').set.call(field, text);
    announce(field);
    return 'done';
  }
  if (takesText) field.select();
  else getSelection().selectAllChildren(field);
  return field.maxLength === 1 ? 'keys' : 'insert';
}

function choose(element, values) {
  const select = usable(element);
  if (select.localName !== 'select') throw new Problem('notSelect', [describe(select)]);
  const options = [...select.options].filter((option) => !option.disabled);
  const chosen = values.map((value) => options.find((option) => squeeze(option.label) === squeeze(value))
    ?? options.find((option) => option.value === value));
  if (chosen.includes(undefined) || (!select.multiple && chosen.length !== 1)) {
    throw new Problem('noOption', options.slice(0, OPTION_LIMIT).map((option) => note(option.label)));
  }
  select.focus();
  select.selectedIndex = -1;
  for (const option of chosen) option.selected = true;
  announce(select);
}

const ELEMENT_OPERATIONS = {
  aim,
  choose,
  prepareTyping,
  outline: (element, next) => outline(next, element),
  reveal: (element) => void element.scrollIntoView({ block: 'center', inline: 'nearest', behavior: 'instant' }),
  focus: (element) => (element.control ?? element).focus(),
  isChecked(element) {
    toggle = element;
    const state = isChecked(element);
    if (state === null) throw new Problem('notToggle', [describe(element)]);
    return state;
  },
  // Marks the file input that the element is or labels, for `fileInput` to hand over.
  pickFileInput(element) {
    pickedInput = [element, element.control, element.querySelector('input[type=file]')].find((one) => one && isFileInput(one));
    if (pickedInput?.disabled) throw new Problem('disabled', [describe(pickedInput)]);
    return !!pickedInput;
  },
};
let pickedInput = null;
let toggle = null;

// What else the model may have meant.
function alternatives({ role, name, text, within: row }) {
  if (row) return [];
  const sameName = (name ?? text) ? byRole({ name: name ?? text }).elements : [];
  const others = sameName.length || !role ? sameName : byRole({ role }).elements;
  return [...new Map(others.slice(0, 200).map(describe).map((one) => [one.role + one.name, one])).values()].slice(0, 6);
}

// What is out of reach is taken only if nothing else matches, so that the report can say what is in the way.
function theOne(target, admits, givesInput) {
  let { elements } = matches(target, admits);
  if (!elements.length) ({ elements } = matches(target, anyElement));
  if (target.ref !== undefined && !elements.length) throw new Problem('stale');
  if (target.nth !== undefined && target.ref === undefined) elements = elements.slice(target.nth, target.nth + 1);
  if (!elements.length) throw new Problem('missing', alternatives(target));
  if (givesInput && elements.every((one) => isInert(one))) throw new Problem('inert', [describe(elements[0])]);
  // Among equal texts, the one on a control is the one to act on.
  const controls = elements.filter((element) => [...lineage(element)].slice(0, 3).some((node) => CONTROLS.has(roleOf(node))));
  if (elements.length === 1 || (target.text && controls.length === 1)) return controls[0] ?? elements[0];
  const listed = elements.slice(0, 5).map((element) => ({ ...describe(element), within: neighbourText(element) }));
  throw new Problem('ambiguous', listed);
}

function operate(operation, target, argument, givesInput) {
  try {
    const admits = givesInput ? inReach() : anyElement;
    const element = theOne(target, admits, givesInput);
    const found = target.ref === undefined ? null : portable(element, admits);
    return { portable: found, value: ELEMENT_OPERATIONS[operation](element, argument) ?? null };
  } catch (error) {
    if (error instanceof Problem) return { problem: error };
    throw error;
  }
}

// What differs between `element` and the wanted traits, if anything: a state, or a property and its content.
function difference(element, { text, value, checked, disabled }) {
  const control = element.control ?? element;
  const said = text === null ? '' : `${readText(element)}${EDGE}${valueOf(element) ?? ''}`;
  if (isTransparent(element)) return ['transparent', null];
  if (text !== null && !pattern(text).test(said)) return ['text', plainText(said).slice(0, 300)];
  const values = [valueOf(control), control.localName === 'select' ? control.value : null];
  if (value !== null && !values.includes(value)) return ['value', (values[0] ?? '').slice(0, 300)];
  if (checked !== null && isChecked(element) === null) return ['uncheckable', null];
  if (checked !== null && isChecked(element) !== checked) return [checked ? 'unchecked' : 'checked', null];
  if (disabled !== null && isDisabled(element) !== disabled) return [disabled ? 'enabled' : 'disabled', null];
  return null;
}

function examine(target, traits) {
  const byName = target.role || target.name || target.ref !== undefined;
  let elements = matches(target, anyElement, !byName).elements.filter(isReachable);
  if (target.nth !== undefined && target.ref === undefined) elements = elements.slice(target.nth, target.nth + 1);
  const differences = elements.map((element) => difference(element, traits));
  return {
    count: differences.filter((one) => one === null).length,
    nearMiss: differences.find((one) => one !== null) ?? null,
    portable: target.ref !== undefined && elements.length ? portable(elements[0], anyElement) : null,
  };
}

// Moves a point of a child frame into this frame's viewport.
function lift(frameId, inner, anywhere) {
  const frame = everyElement().find((element) => frameIds.get(element) === frameId);
  if (!frame) return { problem: new Problem('hidden', [{ role: 'iframe', name: '' }]) };
  const style = getComputedStyle(frame);
  const zoom = frame.getBoundingClientRect().width / frame.offsetWidth;
  const offset = {
    x: (inner.x + frame.clientLeft + parseFloat(style.paddingLeft)) * zoom,
    y: (inner.y + frame.clientTop + parseFloat(style.paddingTop)) * zoom,
  };
  try {
    return { value: aim(frame, { offset, anywhere }) };
  } catch (problem) {
    return { problem };
  }
}

const FRAME_OPERATIONS = {
  examine,
  lift,
  operate,
  outline,
  pose,
  settle,
  count(target, givesInput) {
    const { exact, elements } = matches(target, givesInput ? inReach() : anyElement);
    return [exact, elements.length];
  },
  lastToggle: () => (toggle?.isConnected ? isChecked(toggle) : null),
  focused() {
    const element = focusedElement();
    return element && element !== document.body ? describe(element) : null;
  },
  pickOnlyFileInput() {
    const inputs = document.querySelectorAll('input[type=file]');
    pickedInput = inputs.length === 1 ? inputs[0] : null;
    return !!pickedInput;
  },
};

// A value that `eval` produced, as JSON of bounded size.
async function result(value) {
  const settled = await (typeof value === 'function' ? value() : value);
  const seen = new WeakSet();
  // Enough to overflow what a report shows, so that the report marks the cut.
  let budget = 5000;
  const json = stringify(settled, (_, part) => {
    if (budget-- < 0) return undefined;
    if (typeof part === 'string') return part.slice(0, 10000);
    if (typeof part === 'bigint' || part instanceof Error) return String(part);
    if (typeof part !== 'object' || part === null) return part;
    if (part instanceof Node) return (part.outerHTML ?? part.textContent ?? '').slice(0, 500);
    if (seen.has(part)) return '(repeated)';
    seen.add(part);
    return part[Symbol.iterator] ? Iterator.from(part).take(5000).toArray() : part;
  });
  return { truthy: !!settled, json: json ?? null };
}

// A cut can split a surrogate pair, which is not text to the reader on the other side.
const wellFormed = (_, part) => (typeof part === 'string' ? part.toWellFormed() : part);

Object.defineProperty(window, '__triyoke', {
  value: Object.freeze({
    async run(operation, args) {
      labelIndex = null;
      return stringify((await FRAME_OPERATIONS[operation](...args)) ?? null, wellFormed);
    },
    adopt: (frame, id) => void frameIds.set(frame, id),
    fileInput: () => pickedInput,
    result,
  }),
});
