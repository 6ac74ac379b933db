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

const placed = (element) => ({ ...describe(element), within: neighbourText(element) });

function focusedElement() {
  let element = document.activeElement;
  while (element && shadowOf(element)?.activeElement) element = shadowOf(element).activeElement;
  return element;
}

// A styled file picker often lays its unseen input over a button.
function fileInputOver(element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  const [x, y] = [left + width / 2, top + height / 2];
  const isNear = (input) => [...lineage(input)].slice(1, 4).some((node) => encloses(node, element));
  return [...element.getRootNode().querySelectorAll('input[type=file]')].find((input) => {
    const box = input.getBoundingClientRect();
    return x > box.left && x < box.right && y > box.top && y < box.bottom && isNear(input);
  });
}

// A point at which the pointer lands on `element`, scrolling to it if need be.
function aim(element, { offset, needsEnabled, anywhere }) {
  if (needsEnabled && isDisabled(element)) throw new Problem('disabled', [describe(element)]);
  const surfaces = surfacesOf(element);
  // Text that lets the pointer through belongs to the control around it.
  const passes = getComputedStyle(element).pointerEvents === 'none' && !CONTROLS.has(roleOf(element));
  // A styled toggle often lays its input over the words of its label.
  const ownInput = element.closest('label')?.control ?? fileInputOver(element);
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

// Says how the text must be entered: `done`, `insert` for a field, `editor` for rich text, or `keys` for one key at a time.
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
  if (!takesText) {
    getSelection().selectAllChildren(field);
    return 'editor';
  }
  field.select();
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
  placed,
  prepareTyping,
  valueIn,
  outline: (element, next) => outline(next, element),
  reveal: (element) => void element.scrollIntoView({ block: 'center', inline: 'nearest', behavior: 'instant' }),
  focus: (element) => (element.control ?? element).focus(),
  isChecked(element) {
    toggle = element;
    const state = isChecked(element);
    if (state === null) throw new Problem('notToggle', [describe(element)]);
    return state;
  },
  // Marks the file input that the element is, labels or lies under, for `fileInput` to hand over.
  pickFileInput(element) {
    const candidates = [element, element.control, element.querySelector('input[type=file]'), fileInputOver(element)];
    pickedInput = candidates.find((one) => one && isFileInput(one));
    if (pickedInput?.disabled) throw new Problem('disabled', [describe(pickedInput)]);
    return !!pickedInput;
  },
};
let pickedInput = null;
let toggle = null;

// What is out of reach is taken only if nothing else matches, so that the report can say what is in the way.
function theOne(target, admits, givesInput) {
  let { elements } = matches(target, admits);
  if (!elements.length) ({ elements } = matches(target, anyElement));
  if (target.ref !== undefined && !elements.length) throw new Problem('stale');
  if (target.nth !== undefined && target.ref === undefined) elements = elements.slice(target.nth, target.nth + 1);
  if (!elements.length) throw new Problem('missing', nearest(target));
  if (givesInput && elements.every((one) => isInert(one))) throw new Problem('inert', [describe(elements[0])]);
  // Among equal texts, the one on a control is the one to act on.
  const controls = elements.filter((element) => [...lineage(element)].slice(0, 3).some((node) => CONTROLS.has(roleOf(node))));
  if (elements.length === 1 || (target.text && controls.length === 1)) return controls[0] ?? elements[0];
  throw new Problem('ambiguous', elements.slice(0, 5).map(placed));
}

function operate(operation, target, argument, givesInput) {
  try {
    const admits = givesInput ? inReach() : anyElement;
    const element = theOne(target, admits, givesInput);
    return { value: ELEMENT_OPERATIONS[operation](element, argument) ?? null };
  } catch (error) {
    if (error instanceof Problem) return { problem: error };
    throw error;
  }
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
