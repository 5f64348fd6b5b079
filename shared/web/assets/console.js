// Every page works without this script. It shows times in the viewer's zone, and fetches what a
// link or a reload would.

const REFRESH_EVERY_MS = 3000;

const inFull = new Intl.DateTimeFormat(undefined, { dateStyle: 'full', timeStyle: 'long' });
const briefly = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });

/** @param {ParentNode} root */
function showLocalTimes(root) {
  for (const element of root.querySelectorAll('time')) {
    const time = new Date(element.dateTime);
    element.textContent = briefly.format(time);
    element.title = inFull.format(time);
  }
}

/**
 * @param {string} url
 * @returns {Promise<Document | undefined>} Nothing if the server is away or the session has ended.
 */
async function fetchPage(url) {
  const response = await fetch(url, { redirect: 'manual' }).catch(() => undefined);
  if (!response?.ok) return undefined;
  const page = new DOMParser().parseFromString(await response.text(), 'text/html');
  showLocalTimes(page);
  return page;
}

/**
 * Replacing it would take the focus, a selection, an open body or a question from the viewer.
 * @param {Element} part
 * @returns {boolean}
 */
function isInUse(part) {
  const selection = document.getSelection();
  const hasSelection = selection?.isCollapsed === false && selection.containsNode(part, true);
  return hasSelection || part.scrollLeft > 0 || part.matches(':has(:focus-visible, details[open], :popover-open)');
}

/**
 * This page's address, with its account even if it was opened without. Another tab may since have
 * signed in to another account.
 * @returns {string}
 */
function ownAddress() {
  const base = document.body.dataset.base ?? '';
  const proxyPrefix = base.replace(/\/a\/[^/]+$/, '');
  const path = location.pathname.slice(proxyPrefix.length);
  return `${path.startsWith('/a/') ? proxyPrefix : base}${path}${location.search}`;
}

/**
 * Gives the forms of a fresh copy the id of this page, so that they differ only if they have changed.
 * @param {Document} copy
 */
function keepPageId(copy) {
  const id = document.querySelector('[name=page_id]')?.getAttribute('value');
  if (!id) return;
  for (const field of copy.querySelectorAll('[name=page_id]')) field.setAttribute('value', id);
}

/** Keeps the parts that are marked `data-live` current: all or none, so that they show one state. */
async function refresh() {
  const parts = [...document.querySelectorAll('[data-live]')];
  if (parts.length === 0) return;
  const isPaused = document.hidden || document.querySelector('#live:not(:checked)');
  const page = isPaused ? undefined : await fetchPage(ownAddress());
  if (page && !parts.some(isInUse)) {
    keepPageId(page);
    for (const part of parts) {
      const fresh = page.getElementById(part.id);
      if (!fresh) part.remove();
      else if (!fresh.isEqualNode(part)) part.replaceWith(fresh);
    }
  }
  setTimeout(refresh, REFRESH_EVERY_MS);
}

/** One request searches only so far back. This goes on until the page is full, or there is no more. */
async function searchOn() {
  const rowsIn = (/** @type {ParentNode} */ root) => [...root.querySelectorAll('[data-row]')];
  for (;;) {
    const link = document.querySelector('a[data-page-size]');
    if (!(link instanceof HTMLAnchorElement)) return;
    const shown = rowsIn(document);
    if (shown.length >= Number(link.dataset.pageSize)) return;

    const label = link.textContent;
    link.textContent = 'Searching…';
    const older = (await fetchPage(link.href))?.getElementById('results');
    link.textContent = label;
    if (!older) return;
    if (shown.length === 0) {
      document.getElementById('results')?.replaceWith(older);
    } else {
      shown.at(-1)?.after(...rowsIn(older));
      link.parentElement?.replaceWith(older.querySelector('.pager') ?? '');
    }
  }
}

/** @param {HTMLElement} card Holds a secret, as the answer to a POST. */
function offerToCopy(card) {
  // So that a reload does not post the form again.
  history.replaceState(null, '', card.querySelector('a')?.href);
  const [field, button] = [card.querySelector('input'), card.querySelector('button')];
  if (!field || !button || !navigator.clipboard) return;
  button.hidden = false;
  button.addEventListener('click', async () => {
    await navigator.clipboard.writeText(field.value);
    button.textContent = 'Copied';
  });
}

/**
 * The second half of a double click may land on the next page, where another button has that place.
 * @param {MouseEvent} click
 */
function ignoreSecondClick(click) {
  const isOnButton = click.target instanceof Element && click.target.closest('button, .button');
  if (isOnButton && click.detail > 1) click.preventDefault();
}

document.addEventListener('click', ignoreSecondClick);
showLocalTimes(document);
for (const field of document.querySelectorAll('[name=zone], [name=times]')) {
  if (!field.getAttribute('value')) field.setAttribute('value', briefly.resolvedOptions().timeZone);
}
document.getElementById('live')?.parentElement?.removeAttribute('hidden');

const secret = document.querySelector('[data-shown-once]');
if (secret instanceof HTMLElement) offerToCopy(secret);

// What an action did is said once, and is not part of a link that someone copies.
const address = new URL(location.href);
if (address.searchParams.has('done')) {
  address.searchParams.delete('done');
  history.replaceState(null, '', address);
}

setTimeout(refresh, REFRESH_EVERY_MS);
await searchOn();
