// The colours of an element as they are seen. A colour is [red, green, blue, alpha], each from 0 to 255.

const COLOUR_TOLERANCE = 5;
const WHITE = '#fff';
// What Chromium paints behind a page whose colour scheme is dark.
const DARK_CANVAS = '#121212';

const isColour = (css) => CSS.supports('color', css)
  && !/var\(|env\(|currentcolor|inherit|initial|unset|revert|light-dark/i.test(css);

// The colour that CSS colours give when each is painted over the one before, each with its own opacity.
function painted(...layers) {
  const pixel = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true });
  for (const { css, opacity = 1 } of layers) {
    pixel.fillStyle = 'transparent';
    pixel.fillStyle = css;
    pixel.globalAlpha = opacity;
    pixel.fillRect(0, 0, 1, 1);
  }
  return [...pixel.getImageData(0, 0, 1, 1).data];
}

const isNear = (one, other) => one.every((part, index) => Math.abs(part - other[index]) <= COLOUR_TOLERANCE);
const hex = (colour) => `#${colour.slice(0, colour[3] === 255 ? 3 : 4).map((part) => part.toString(16).padStart(2, '0')).join('')}`;
const opacityOf = (element) => [...lineage(element)].reduce((all, node) => all * getComputedStyle(node).opacity, 1);

// `element` and what lies under its middle, topmost first. Off screen, only its ancestors are known.
function stackAt(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  const stack = element.getRootNode().elementsFromPoint(x + width / 2, y + height / 2);
  const under = stack.includes(element) ? stack.slice(stack.indexOf(element)) : [];
  const ancestors = [...lineage(element)];
  return ancestors.every((node) => under.includes(node)) ? under : ancestors;
}

// The layers behind the text of `element`, lowest first; null if a picture or a gradient shows through.
function layersBehind(element) {
  const layers = [];
  for (const node of stackAt(element)) {
    const { backgroundImage, backgroundColor, backgroundRepeat, fill } = getComputedStyle(node);
    // A picture that does not repeat, on a colour, is an icon such as the arrow of a select.
    const isIcon = backgroundRepeat === 'no-repeat' && painted({ css: backgroundColor })[3] > 0 && backgroundImage.startsWith('url');
    if ((backgroundImage !== 'none' && !isIcon) || (node !== element && node.matches('img, video, canvas'))) return null;
    layers.unshift({ css: node instanceof SVGGeometryElement ? fill : backgroundColor, opacity: opacityOf(node) });
    if (painted(layers[0])[3] === 255) return layers;
  }
  const { colorScheme } = getComputedStyle(document.documentElement);
  const scheme = colorScheme === 'normal' ? document.querySelector('meta[name=color-scheme]')?.content ?? '' : colorScheme;
  const isDark = scheme.includes('dark') && (!scheme.includes('light') || matchMedia('(prefers-color-scheme: dark)').matches);
  return [{ css: isDark ? DARK_CANVAS : WHITE }, ...layers];
}

// A translucent colour is matched both as it is written and as it is seen.
function backgroundDifference(element, wanted) {
  const layers = layersBehind(element);
  if (!layers) return ['background', null];
  const seen = painted(...layers);
  const written = painted({ css: getComputedStyle(element).backgroundColor });
  return [seen, written].some((one) => isNear(one, painted({ css: wanted }))) ? null : ['background', hex(seen)];
}

function colourDifference(element, wanted) {
  const style = getComputedStyle(element);
  const css = element instanceof SVGTextContentElement ? style.fill : style.webkitTextFillColor;
  const written = painted({ css });
  const seen = painted(...(layersBehind(element) ?? []), { css, opacity: opacityOf(element) });
  return [seen, written].some((one) => isNear(one, painted({ css: wanted }))) ? null : ['colour', hex(written)];
}
