// The chat that is open, and what can be done in it. The address names it after its #.
import { Chat, titleFor } from "./chat.js";
import { giveBack, setBusy, showDraft, takeDraft } from "./composer.js";
import { announce, byId, showProblem } from "./dom.js";
import { progressOf } from "./message.js";
import { preferModel } from "./models.js";
import { Reply, SILENCE_MS, reportUnsaved, running } from "./reply.js";
import { markOpenChat } from "./sidebar.js";
import { addBranch, onChange, readChat, updateChat, withdrawMessages } from "./store.js";
import { drawSoon, focusButton, scrollToEnd, showThread } from "./thread.js";

let chat = new Chat();
let silenceTimer = 0;

export const openChat = () => chat;
export const stopReply = () => running.get(chat.id)?.stop();

const actions = {
  edit: ({ parent, attachments }, content) => answer(chat.add(parent, { role: "user", content, attachments })),
  regenerate: ({ parent }) => answer(chat.pathTo(parent).at(-1)),
  select(message, button) {
    chat.leaf = message.id;
    show();
    focusButton(message, button);
    updateChat(chat.id, { leaf: chat.leaf }).catch(reportUnsaved);
  },
};

function show() {
  const busy = running.has(chat.id);
  showThread(chat, actions, busy);
  setBusy(busy);
  document.title = chat.title ? `${chat.title} · tensai` : "tensai";
  byId("export").hidden = !chat.title;
  // A tab that crashes while it writes a reply says nothing more.
  clearTimeout(silenceTimer);
  silenceTimer = setTimeout(() => showThread(chat, actions, running.has(chat.id)), SILENCE_MS);
}

// A chat has an address once it has a message.
function showAddress() {
  const name = chat.title ? chat.id : "";
  history.replaceState(null, "", name ? `#${name}` : location.pathname + location.search);
  showDraft(name);
  markOpenChat(name);
}

async function answer(question) {
  const { id, title } = chat;
  const reply = new Reply(chat, question);
  const { message } = reply;
  showProblem("");
  show();
  scrollToEnd();
  if (document.activeElement === document.body || document.activeElement.disabled) byId("prompt").focus();
  announce(progressOf(message));
  await addBranch(id, title, chat.pathTo(message.id)).catch(reportUnsaved);
  await reply.run(() => drawSoon(message));
  if (chat.id === id) {
    show();
    announce(message.error ?? message.content);
  }
  return message;
}

export async function send(fields) {
  const question = chat.add(chat.branch().at(-1)?.id ?? "", { role: "user", ...fields });
  if (!chat.title) {
    chat.title = titleFor(question);
    showAddress();
  }
  const reply = await answer(question);
  const isEmpty = !reply.content && !reply.reasoning;
  if (!isEmpty || !["failed", "stopped"].includes(reply.state) || chat.id !== reply.chat) return;
  // Nothing came of it, so the message goes back to where it can be changed and sent again.
  const ids = [question.id, reply.id];
  chat.remove(ids);
  if (!chat.branch().length) {
    const typedSince = takeDraft();
    chat.title = "";
    showAddress();
    giveBack(typedSince);
  }
  giveBack(question);
  show();
  showProblem(reply.error ?? "");
  await withdrawMessages(chat.id, ids).catch(reportUnsaved);
}

// This tab knows more of its own reply than the store does.
function take(messages) {
  for (const message of messages) chat.put(message);
  if (running.has(chat.id)) chat.put(running.get(chat.id).message);
}

export async function openAddress() {
  const { hash } = location;
  const stored = hash ? await readChat(hash.slice(1)).catch(reportUnsaved) : undefined;
  if (hash !== location.hash) return;
  chat = new Chat(stored);
  take(stored?.messages ?? []);
  showAddress();
  preferModel(chat.branch().at(-1)?.model);
  show();
  scrollToEnd();
}

// Each tab stays on its own branch while others add to the chat.
onChange(async ({ chat: id = chat.id, message, withdrawn, deleted }) => {
  if (id !== chat.id || (message && running.get(id)?.message === message)) return;
  if (deleted) return openAddress();
  if (message) {
    take([message]);
    return show();
  }
  const stored = await readChat(id);
  if (id !== chat.id || !chat.title) return;
  if (!stored) return withdrawn && !running.has(id) && openAddress();
  if (withdrawn) chat.remove(withdrawn);
  chat.title = stored.title;
  take(stored.messages);
  show();
});
