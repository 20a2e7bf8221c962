const TITLES = { channel: '# general', dm: 'slaude: Messages', home: 'slaude: Home' };
const PERMALINK = /^https:\/\/local\.slack\.invalid\/archives\/(\w)\w+\/p(\d+)(\d{6})/;

const find = (selector) => document.querySelector(selector);
const modal = find('#modal');
const position = { person: find('[data-person]').dataset.person, tab: 'channel', thread: '' };
const drawnFrom = new WeakMap();
let newestThread;
let screens;

function go(change) {
  const changesChannel = change.tab
    ? change.tab !== position.tab
    : change.person && position.tab !== 'channel';
  if (changesChannel) {
    position.thread = '';
    newestThread = change.thread ? null : undefined;
  }
  Object.assign(position, change);
  document.body.dataset.showing = position.tab;
  find('#title').textContent = TITLES[position.tab];
  find('aside').hidden = !position.thread;
  for (const button of document.querySelectorAll('[data-person], [data-tab]')) {
    const { person, tab } = button.dataset;
    button.setAttribute('aria-pressed', person === position.person || tab === position.tab);
  }

  screens?.close();
  screens = new EventSource(`/screen?${new URLSearchParams(position)}`);
  screens.onopen = () => report('');
  screens.onmessage = ({ data }) => draw(JSON.parse(data));
  screens.onerror = () => report('The demo has stopped. Start it again and open the URL that it prints.');
  if (position.tab === 'home') act({ do: 'home' });
}

function draw(screen) {
  const typed = modal.querySelector('textarea')?.value;
  for (const [id, children] of Object.entries(screen.regions)) fill(find(`#${id}`), children);
  const input = modal.querySelector('textarea');
  if (input && typed) input.value = typed;
  if (!modal.firstChild) modal.close();
  else if (!modal.open) modal.showModal();

  // Real Slack leaves a new thread closed; a newcomer would miss the answer. Null means one was asked for.
  const follows = newestThread !== null && screen.newestThread && screen.newestThread !== newestThread;
  newestThread = screen.newestThread;
  if (follows && position.tab !== 'home') go({ thread: newestThread });
}

/** Leaves unchanged children alone, so that a click or a selection survives a streaming answer. */
function fill(region, children) {
  const pane = region.closest('.scroll');
  const wasAtEnd = pane && pane.scrollHeight - pane.scrollTop - pane.clientHeight < 80;
  children.forEach((markup, index) => {
    const old = region.children[index];
    if (old && drawnFrom.get(old) === markup) return;
    const child = document.createRange().createContextualFragment(markup).firstElementChild;
    drawnFrom.set(child, markup);
    if (old) old.replaceWith(child);
    else region.append(child);
  });
  while (region.children.length > children.length) region.lastElementChild.remove();
  if (wasAtEnd && position.tab !== 'home') pane.scrollTop = pane.scrollHeight;
}

async function act(action, where = position) {
  const response = await fetch(`/act?${new URLSearchParams(where)}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(action),
  });
  report(await response.text());
}

function report(trouble) {
  find('#trouble').textContent = trouble;
}

function say(text, place) {
  act({ do: 'say', text }, place === 'thread' ? position : { ...position, thread: '' });
}

function suggest(text, place) {
  if (position.tab === 'home' || place === 'channel') go({ tab: 'channel' });
  const needsMention = place === 'thread' && !position.thread && position.tab === 'channel';
  say(needsMention ? `@slaude ${text}` : text, place);
}

document.addEventListener('click', (event) => {
  const control = event.target.closest('button, a');
  if (!control) return;
  const { dataset } = control;
  const source = control.closest('[data-source]')?.dataset.source;
  if (dataset.confirm && !confirm(dataset.confirm)) return event.preventDefault();

  if (dataset.action) act({ do: 'press', source, block: dataset.block, action: dataset.action });
  else if (dataset.say) suggest(dataset.say, dataset.in);
  else if (dataset.person) go({ person: dataset.person });
  else if (dataset.tab) go({ tab: dataset.tab });
  else if ('thread' in dataset) go({ thread: dataset.thread });
  else if ('shortcut' in dataset) act({ do: 'shortcut', source });
  else if ('close' in dataset) act({ do: 'close' });

  const permalink = PERMALINK.exec(control.href ?? '');
  if (!permalink) return;
  event.preventDefault();
  go({ tab: permalink[1] === 'D' ? 'dm' : 'channel', thread: `${permalink[2]}.${permalink[3]}` });
});

document.addEventListener('submit', (event) => {
  event.preventDefault();
  const form = event.target;
  const text = form.elements.text?.value ?? '';
  if (!form.dataset.in) return act({ do: 'submit', text });
  say(text, form.dataset.in);
  form.reset();
});

modal.addEventListener('cancel', () => act({ do: 'close' }));

go({});
