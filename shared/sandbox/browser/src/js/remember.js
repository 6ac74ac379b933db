// Reads a value for a check to remember.

// The first group of `source`'s match, or else all of the match. With no `source`, all of `text`.
function partOf(text, source) {
  if (source === null) return text.trim();
  const match = new RegExp(source).exec(text);
  return match && (match[1] ?? match[0]);
}

const valueIn = (element, source) => partOf(valueOf(element) ?? element.innerText ?? element.textContent, source);
const valueOnPage = (source) => partOf(document.body?.innerText ?? '', source);
