// The list of chats. On a narrow screen it is a drawer over the page.
import { byId, element, iconButton } from "./dom.js";
import { searchChats } from "./search.js";
import { deleteChat, listChats, onChange, updateChat } from "./store.js";

const DAY_MS = 24 * 60 * 60 * 1000;
const AGES = [[0, "Today"], [1, "Yesterday"], [7, "Last 7 days"], [30, "Last 30 days"], [Infinity, "Older"]];

const narrow = matchMedia("(max-width: 52rem)");
const list = byId("chats");
let openId = "";
let latestListing = 0;

function setShown(shown) {
  document.body.classList.toggle("with-sidebar", shown);
  byId("main").inert = shown && narrow.matches;
}

const fitToScreen = () => setShown(!narrow.matches && localStorage.getItem("tensai.sidebar") !== "hidden");

function toggle(shown) {
  setShown(shown);
  if (!narrow.matches) localStorage.setItem("tensai.sidebar", shown ? "shown" : "hidden");
  byId(shown ? "hide-sidebar" : "show-sidebar").focus();
}

function goTo(id) {
  location.hash = id;
  if (narrow.matches) toggle(false);
  // On a phone, the focus would bring up the keyboard over the chat.
  if (!narrow.matches || !id) byId("prompt").focus();
}

function askFirst(dialog, act) {
  dialog.onsubmit = ({ submitter }) => {
    if (submitter.value === "yes") act();
  };
  dialog.showModal();
}

function rename({ id, title }) {
  byId("title").value = title;
  askFirst(byId("rename"), () => updateChat(id, { title: byId("title").value.trim() || title }));
}

function remove({ id, title }) {
  byId("delete-text").textContent = `“${title}” will be gone for good.`;
  askFirst(byId("delete"), () => deleteChat(id).then(() => byId("new-chat").focus()));
}

function row(chat) {
  const link = element("a", { href: `#${chat.id}`, title: chat.title },
    element("span", { dir: "auto" }, chat.title), chat.excerpt && element("small", { dir: "auto" }, chat.excerpt));
  link.onclick = (event) => {
    if (!event.ctrlKey && !event.metaKey && !event.shiftKey) goTo(chat.id);
  };
  const controls = [link,
    iconButton("edit", `Rename ${chat.title}`, () => rename(chat)),
    iconButton("delete", `Delete ${chat.title}`, () => remove(chat))];
  // By these ids the focus finds its place again in a new list.
  controls.forEach((control, index) => (control.id = `chat-${chat.id}-${index}`));
  return element("li", {}, controls);
}

function ageOf({ updated }) {
  const midnight = (time) => new Date(time).setHours(0, 0, 0, 0);
  const days = Math.round((midnight(Date.now()) - midnight(updated)) / DAY_MS);
  return AGES.find(([most]) => days <= most)[1];
}

export function markOpenChat(id) {
  openId = id;
  for (const link of list.querySelectorAll("a")) link.ariaCurrent = link.hash === `#${id}` ? "page" : null;
}

export async function showChats() {
  const listing = ++latestListing;
  const query = byId("search").value;
  const chats = await searchChats(await listChats(), query);
  if (listing !== latestListing) return;
  const focused = list.contains(document.activeElement) && document.activeElement.id;
  list.replaceChildren(...[...Map.groupBy(chats, ageOf)].flatMap(([age, group]) =>
    [element("h2", {}, age), element("ul", {}, group.map(row))]));
  if (!chats.length) list.append(element("p", { role: "status" }, query.trim() ? "No chat matches." : "No chats yet."));
  markOpenChat(openId);
  if (focused) byId(focused)?.focus();
}

let searchTimer = 0;
byId("search").oninput = () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(showChats, 120);
};
onChange(({ message }) => message || showChats());
byId("new-chat").onclick = () => goTo("");
byId("show-sidebar").onclick = () => toggle(true);
byId("hide-sidebar").onclick = byId("scrim").onclick = () => toggle(false);
byId("sidebar").onkeydown = (event) => {
  if (event.key === "Escape" && narrow.matches) toggle(false);
};
narrow.onchange = fitToScreen;
fitToScreen();
