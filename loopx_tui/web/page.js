// Keeps the page current, and sends forms without leaving it. All of it works without this file.
"use strict";
const $ = (selector, root = document) => root.querySelector(selector);
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const isEdited = (field) =>
  field.matches("textarea, input[type=text], input[type=search]") &&
  field.value !== field.defaultValue;
const holdsTyping = (node) => [...(node.querySelectorAll?.("textarea, input") ?? [])].some(isEdited);
const isTwin = (a, b) => a.nodeName === b.nodeName && (a.id || "") === (b.id || "");

// Makes `old` like `fresh` with the fewest changes, so that scroll, focus and typing stay.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const { name } of [...old.attributes])
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes)
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  // A transcript keeps its earlier entries, unless so many were missed that they would leave a gap.
  const grows = old.hasAttribute("data-grows") && [...old.children].some(({ id }) => ids.has(id));
  const stays = (node) => holdsTyping(node) || (node.id && grows);
  for (const child of [...old.children])
    if (child.id && !ids.has(child.id) && !stays(child)) child.remove();
  const spare = new Set(old.childNodes);
  let next = old.firstChild;
  for (const node of wanted) {
    let twin;
    for (const each of spare) if (isTwin(each, node)) { twin = each; break; }
    if (!twin) {
      while (next?.id && !ids.has(next.id)) next = next.nextSibling;
      old.insertBefore(node, next);
      continue;
    }
    spare.delete(twin);
    // One that is further on is not moved, which would take its focus. Those before it move later.
    const isAhead = next && (twin === next || next.compareDocumentPosition(twin) & 4);
    if (isAhead) next = twin.nextSibling;
    else old.insertBefore(twin, next);
    morph(twin, node);
  }
  for (const node of spare) if (!stays(node)) node.remove();
}

let hideToast;
function tell(text, isBad) {
  const toast = $("#toast");
  toast.textContent = text;
  toast.className = isBad ? "is-bad" : "";
  clearTimeout(hideToast);
  if (text && !isBad) hideToast = setTimeout(() => tell(""), 6000);
}

// The first thing in sight, which must stay where it is whatever comes or goes above it.
const anchor = () =>
  [document.activeElement, ...document.querySelectorAll("main [id]")].find((node) => {
    const box = node.getBoundingClientRect();
    return node.closest("main") && box.height && box.top >= 0 && box.top < innerHeight;
  });

function show(fresh) {
  const [was, now] = [$("main").dataset.pin, $("main", fresh).dataset.pin];
  // What is being judged never changes under the owner's eyes.
  if (was && was !== now) {
    $("#moved").hidden = false;
    return;
  }
  const isAtEnd = innerHeight + scrollY >= document.documentElement.scrollHeight - 40;
  const steady = scrollY > 0 && anchor();
  const top = steady && steady.getBoundingClientRect().top;
  document.title = fresh.title;
  morph($("#page"), $("#page", fresh));
  if (isAtEnd && $("[data-grows]")) scrollTo(0, document.documentElement.scrollHeight);
  else if (steady?.isConnected) scrollBy(0, steady.getBoundingClientRect().top - top);
}

let isFetching = false, isBehind = false, visits = 0;
async function refresh() {
  isBehind = true;
  if (isFetching) return;
  isFetching = true;
  while (isBehind) {
    isBehind = false;
    const [began, visit] = [performance.now(), visits];
    try {
      const reply = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
      if (reply.status === 401) return location.reload();
      const fresh = parse(await reply.text());
      if (reply.ok && visit === visits) show(fresh);
      document.body.classList.toggle("is-offline", !reply.ok);
    } catch {
      document.body.classList.add("is-offline");
    }
    // However fast agents write, the server is asked for at most half of its time.
    await new Promise((wake) => setTimeout(wake, Math.min(performance.now() - began, 2000)));
  }
  isFetching = false;
}

let stream, watchdog;
function listen() {
  stream?.close();
  clearTimeout(watchdog);
  const address = document.body.dataset.events;
  if (!address || document.hidden) return;
  const retryIn = (ms) => { clearTimeout(watchdog); watchdog = setTimeout(listen, ms); };
  stream = new EventSource(address);
  retryIn(40000);
  stream.onmessage = () => { retryIn(40000); refresh(); };
  stream.onerror = () => { stream.close(); retryIn(2000); refresh(); };
}

function arrive(address, fresh) {
  const url = new URL(address);
  url.searchParams.delete("said");
  history.replaceState(null, "", url);
  visits += 1;
  if (fresh) show(fresh);
}

async function submit(event) {
  const form = event.target;
  if (form.method !== "post" || !document.body.dataset.events) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  const body = new URLSearchParams(new FormData(form));
  if (event.submitter?.name) body.set(event.submitter.name, event.submitter.value);
  const action = event.submitter?.getAttribute("formaction") ?? form.action;
  form.ariaBusy = "true";
  try {
    const reply = await fetch(action, { method: "POST", body });
    const text = await reply.text(), fresh = parse(text);
    if (reply.status === 401) return location.reload();
    if (!reply.ok) return tell($("#why", fresh)?.textContent ?? text.slice(0, 200), true);
    form.reset();
    if (new URL(reply.url).pathname !== location.pathname) return location.assign(reply.url);
    form.closest("details")?.removeAttribute("open");
    arrive(reply.url, fresh);
    tell($("#toast", fresh).textContent);
  } catch {
    tell("There was no reply, so that may not have arrived. What you typed is still here.", true);
  } finally {
    form.ariaBusy = null;
  }
}

async function openInPlace(event) {
  const link = event.target.closest("a[data-in-place]");
  if (!link || event.metaKey || event.ctrlKey) return;
  event.preventDefault();
  link.closest("form")?.reset();
  const reply = await fetch(link.href).catch(() => null);
  if (!reply?.ok) return location.assign(link.href);
  arrive(reply.url, parse(await reply.text()));
  $("textarea[autofocus]")?.focus();
}

addEventListener("submit", submit);
addEventListener("click", openInPlace);
$("#toast").addEventListener("click", () => tell(""));
for (const name of ["pageshow", "online", "visibilitychange"]) addEventListener(name, listen);
addEventListener("pagehide", () => stream?.close());
arrive(location.href);
tell($("#toast").textContent);
if ($("[data-grows]")) scrollTo(0, document.documentElement.scrollHeight);
