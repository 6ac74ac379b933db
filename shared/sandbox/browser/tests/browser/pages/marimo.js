// Has marimo's front end show these elements, as it does in an exported notebook, with no server.

const attribute = ([name, value]) => `data-${name}='${JSON.stringify(value)}'`;
const element = (tag, data, content = '') => `<marimo-${tag} ${Object.entries(data).map(attribute).join(' ')}>${content}</marimo-${tag}>`;
const field = (tag, label, value, data, content) => `<marimo-ui-element object-id="a-${tag}" random-id="${tag}">
  ${element(tag, { label, 'initial-value': value, ...data }, content)}</marimo-ui-element>`;

const html = [
  field('checkbox', 'Accept terms', false),
  field('switch', 'Alerts', false),
  field('radio', 'Repeat', null, { options: ['Daily', 'Weekly'] }),
  field('slider', 'Level', 0, { start: 0, stop: 10, steps: [] }),
  field('dropdown', 'Priority', [], { options: ['Low', 'High'], searchable: true, 'allow-select-none': true }),
  field('tabs', null, '', { tabs: ['One', 'Two'] }, '<div>First pane</div><div>Second pane</div>'),
  element('accordion', { labels: ['More'], multiple: false }, '<div>Folded text</div>'),
  field('code-editor', 'Code', 'x', { language: 'python', placeholder: '' }),
].map((one) => `<div>${one}</div>`).join('');

const cell = { id: 'a', code_hash: 'a' };
window.__MARIMO_STATIC__ = { files: {}, modelNotifications: [] };
window.mountConfig = {
  filename: 'widgets.py',
  mode: 'read',
  version: '0',
  serverToken: 'static',
  notebook: { version: '1', metadata: {}, cells: [{ ...cell, code: '', name: '_', config: {} }] },
  session: { version: '1', metadata: {}, cells: [{ ...cell, console: [], outputs: [{ type: 'data', data: { 'text/html': html } }] }] },
};
