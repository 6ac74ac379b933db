export const $ = (id) => document.getElementById(id);

export function h(tag, props = {}, ...children) {
  const element = Object.assign(document.createElement(tag), props);
  element.append(...children);
  return element;
}

export const button = (label, onclick) => h("button", { type: "button", onclick }, label);

let queue = Promise.resolve();

// Requests go one at a time, so that the server sees changes in order.
export function api(method, path, body) {
  const text = JSON.stringify(body);
  const result = queue.then(async () => {
    const response = await fetch(`/api/${path}`, { method, body: text });
    const value = await response.json();
    if (!response.ok) throw new Error(value.error);
    return value;
  });
  queue = result.catch(() => {});
  return result;
}
