// What the tests call.

const NO_TRAITS = { value: null, checked: null, disabled: null, focused: null, color: null, background: null };

// What a pointer must land on: a styled toggle's label, or the control around text that lets the pointer through.
function surfaceOf(element) {
  if (isToggle(element)) {
    const surfaces = surfacesOf(element);
    const isHit = (surface) => pointsOn(surface).slice(0, 1).some((point) => encloses(surface, elementAt(point)));
    return surfaces.find(isHit) ?? surfaces.at(-1) ?? element;
  }
  if (CONTROLS.has(roleOf(element))) return element;
  return [...lineage(element)].find((node) => getComputedStyle(node).pointerEvents !== 'none') ?? element;
}

// All the candidates if there is no single one, so that Playwright lists them.
function usableMatches(target) {
  try {
    return [surfaceOf(theOne(target, inReach(), true))];
  } catch (problem) {
    if (!(problem instanceof Problem)) throw problem;
    return problem.kind === 'ambiguous' ? matches(target, anyElement).elements : [];
  }
}

function split({ role, name, text, within, nth, hasText = null, givesInput, ...traits }) {
  return [{ role, name, text, within, nth }, { ...NO_TRAITS, ...traits, text: hasText }];
}

const EXPORTED_OPERATIONS = {
  ...ELEMENT_OPERATIONS,
  aimInside(element, manner) {
    const point = aim(element, manner);
    const box = element.getBoundingClientRect();
    return { x: point.x - box.x, y: point.y - box.y };
  },
};

const afresh = (read) => (...args) => {
  labelIndex = null;
  return read(...args);
};

Object.defineProperty(window, 'triyokeFinder', {
  value: {
    find: afresh((query) => {
      const [target, traits] = split(query);
      if (query.givesInput) return usableMatches(target);
      return visibleMatches(target).filter((one) => !difference(one, traits));
    }),
    operate: afresh((element, operation, argument) => {
      try {
        return EXPORTED_OPERATIONS[operation](element, argument);
      } catch (problem) {
        throw problem instanceof Problem ? new Error(`${problem.kind}: ${stringify(problem.details)}`) : problem;
      }
    }),
    order: afresh((query, texts) => order(...(query ? split(query) : [null, null]), texts)),
    excessWidth,
    fileInput: () => pickedInput,
    lastToggle: () => (toggle?.isConnected ? isChecked(toggle) : null),
    seed,
    settle,
    valueOnPage,
  },
});
