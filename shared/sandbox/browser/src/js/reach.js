// Where the pointer lands, and which elements a modal dialog or `inert` keeps from it.

// How Radix, and others that use the aria-hidden package, mark the page while a dialog or a menu is open.
const BEHIND_A_LAYER = '[data-aria-hidden]';

function elementAt({ x, y }) {
  let element = document.elementFromPoint(x, y);
  for (let inner; element && (inner = shadowOf(element)?.elementFromPoint(x, y)) && inner !== element; ) element = inner;
  return element;
}

function pointsOn(element, offset) {
  if (offset) {
    const { x, y } = element.getBoundingClientRect();
    return [{ x: x + offset.x, y: y + offset.y }];
  }
  const viewport = new DOMRect(0, 0, innerWidth, innerHeight);
  const clips = [...lineage(parentOf(element))].filter((node) => getComputedStyle(node).overflow !== 'visible');
  return [...element.getClientRects()].slice(0, 3).flatMap((box) => [
    ...spotsIn([box, viewport, ...clips.map((node) => node.getBoundingClientRect())]),
    // A positioned element can stick out of the boxes that clip its neighbours.
    ...(clips.length ? spotsIn([box, viewport]) : []),
  ]);
}

// The middle of the area that all `boxes` share, then points around it.
function spotsIn(boxes) {
  const [left, top] = ['left', 'top'].map((side) => Math.max(...boxes.map((box) => box[side])));
  const [right, bottom] = ['right', 'bottom'].map((side) => Math.min(...boxes.map((box) => box[side])));
  const shares = left < right && top < bottom ? [[0.5, 0.5], [0.2, 0.5], [0.8, 0.5], [0.5, 0.2], [0.5, 0.8]] : [];
  return shares.map(([across, down]) => ({ x: left + (right - left) * across, y: top + (bottom - top) * down }));
}

const surfacesOf = (element) => [element, ...labelsOf(element)].filter(isDrawn);

function isOnTop(element) {
  return surfacesOf(element).some((surface) => pointsOn(surface).some((point) => encloses(surface, elementAt(point))));
}

// The topmost <dialog> that `showModal` opened. Its backdrop takes the pointer everywhere.
function modalDialog() {
  const underPointer = [...lineage(elementAt({ x: 0, y: 0 }))].find((node) => node.matches('dialog:modal'));
  return underPointer ?? [...document.querySelectorAll('dialog:modal')].at(-1);
}

// Whether the browser itself withholds all input. A modal dialog escapes the `inert` of what is around it.
function isInert(element, modal = modalDialog()) {
  for (const node of lineage(element)) {
    if (node.inert) return true;
    if (node === modal) return false;
  }
  return !!modal;
}

function isOverlay(element) {
  const { width, height } = element.getBoundingClientRect();
  return getComputedStyle(element).position === 'fixed' && width >= innerWidth && height >= innerHeight;
}

// A test of whether an element can take input now. A dialog that a page makes modal by its own means may put its
// menus outside itself, so what lies on top counts too.
function inReach() {
  const modal = modalDialog();
  const isModal = (dialog) => dialog.ariaModal === 'true' || [...lineage(dialog)].slice(0, 2).some(isOverlay);
  const dialogs = [...document.querySelectorAll('dialog, [role=dialog], [role=alertdialog]')];
  const open = dialogs.filter((dialog) => dialog !== modal && isModal(dialog) && isOnTop(dialog));
  const isOutside = (element) => open.length && !open.some((dialog) => encloses(dialog, element));
  const isBehind = (element) => (isOutside(element) || element.closest(BEHIND_A_LAYER)) && !isOnTop(element);
  return (element) => !isInert(element, modal) && !isBehind(element);
}
