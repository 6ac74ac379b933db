// What is amiss on the page whatever it is for.

const NEEDS_NO_NAME = words('audio canvas clickable option video');

// One of each kind of control that has no accessible name.
function nameless() {
  const controls = everyElement().filter((element) => {
    const role = markedRole(element);
    return CONTROLS.has(role) && !NEEDS_NO_NAME.has(role) && isReachable(element)
      && !element.closest('[aria-hidden=true]') && !hasName(element, role);
  });
  return distinct(controls.slice(0, 200).map((element) => ({
    role: markedRole(element),
    name: iconOf(element) || hintOf(element, 'clickable') || `<${element.localName}>`,
    within: neighbourText(element),
  }))).slice(0, 10);
}

function overflow() {
  const pixels = excessWidth();
  if (!pixels) return null;
  const isClipped = (element) => [...lineage(parentOf(element))]
    .some((node) => !node.matches('html, body') && getComputedStyle(node).overflowX !== 'visible');
  const sticksOut = (element) => element.getBoundingClientRect().right + scrollX > innerWidth + 1;
  const culprit = everyElement().find((element) => !element.matches('html, body') && sticksOut(element) && !isClipped(element));
  return { pixels, viewport: innerWidth, culprit: culprit && describe(culprit) };
}
