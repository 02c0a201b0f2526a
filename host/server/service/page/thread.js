// The column of messages. It stays at the end while a reply grows, unless the reader has scrolled away.
import { byId, setChildren } from "./dom.js";
import { QuestionView, ReplyView } from "./message.js";

const REST = 3; // after drawing a reply, the page rests this many times as long

const scroller = byId("scroller");
const column = byId("messages");
let views = new Map();
let follows = true;
let lastTop = 0;

export function showThread(chat, actions, busy) {
  views = new Map(chat.branch().map((message) => {
    const view = views.get(message.id) ?? new (message.role === "user" ? QuestionView : ReplyView)(message, actions);
    view.update(message, chat.childrenOf(message.parent), busy);
    return [message.id, view];
  }));
  setChildren(column, [...views.values()].map((view) => view.node));
}

export function focusButton(message, name) {
  views.get(message.id).node.querySelector(`.${name}`).focus();
}

const stale = new Set();
let drawing = false;

// However fast tokens come and however long the reply is, most of the time is left for scrolling and typing.
export async function drawSoon(message) {
  stale.add(message.id);
  if (drawing) return;
  for (drawing = true; stale.size;) {
    await new Promise(requestAnimationFrame);
    const start = performance.now();
    for (const id of stale) views.get(id)?.draw();
    stale.clear();
    keepAtEnd();
    await new Promise((resolve) => setTimeout(resolve, REST * (performance.now() - start)));
  }
  drawing = false;
}

// A scroll event comes a frame late, so this is also called before the page scrolls by itself.
function noteScrolling() {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 4;
  if (atEnd || scroller.scrollTop < lastTop) follows = atEnd;
  lastTop = scroller.scrollTop;
  byId("to-end").hidden = follows;
}

function keepAtEnd() {
  noteScrolling();
  if (follows) scrollToEnd();
}

export function scrollToEnd() {
  scroller.scrollTop = scroller.scrollHeight;
  noteScrolling();
}

scroller.onscroll = noteScrolling;
// What the reader opens must not slide away.
scroller.onclick = ({ target }) => {
  if (target.closest("details:not(.thinking) > summary, .edit, .versions")) follows = false;
};
byId("to-end").onclick = () => {
  scrollToEnd();
  byId("prompt").focus();
};
const observer = new ResizeObserver(keepAtEnd);
observer.observe(column);
observer.observe(scroller);
