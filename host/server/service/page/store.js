// Chats in IndexedDB. Each message is a record of its own, and only the tab that made it changes it, so tabs
// never overwrite each other.
//
// A chat is {id, title, updated, leaf}. A message is {id, chat, parent, time, role, content}: see chat.js.

const UNSAVED = "tensai.unsaved.";

const settled = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

const opening = indexedDB.open("tensai", 1);
opening.onupgradeneeded = () => {
  opening.result.createObjectStore("chats", { keyPath: "id" });
  opening.result.createObjectStore("messages", { keyPath: "id" }).createIndex("chat", "chat");
};
const database = settled(opening);

// Gives what `work(chats, messages)` returns, once its changes are stored.
async function transact(mode, work) {
  const transaction = (await database).transaction(["chats", "messages"], mode);
  const stored = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  const working = work(transaction.objectStore("chats"), transaction.objectStore("messages"));
  const [result] = await Promise.all([working, stored]);
  return result;
}

const channel = new BroadcastChannel("tensai");
const listeners = [];
const tell = (change) => listeners.forEach((listener) => listener(change));
channel.onmessage = ({ data }) => tell(data);

// After each write by any tab, calls `listener({chat, message, withdrawn, deleted})`. `message` is set if nothing
// else changed, and `chat` is absent if many did.
export const onChange = (listener) => listeners.push(listener);

async function write(change, work) {
  const result = await transact("readwrite", work);
  channel.postMessage(change);
  tell(change);
  return result;
}

const byTime = (messages) => messages.sort((a, b) => a.time - b.time);
const messagesOf = async (messages, chat) => byTime(await settled(messages.index("chat").getAll(chat)));

// The latest first.
export async function listChats() {
  return (await transact("readonly", (chats) => settled(chats.getAll()))).sort((a, b) => b.updated - a.updated);
}

// The chat with its `messages`, if there is one.
export const readChat = (id) => transact("readonly", async (chats, messages) => {
  const chat = await settled(chats.get(id));
  return chat && { ...chat, messages: await messagesOf(messages, id) };
});

// Visits every stored message, without holding them all in memory.
export const scanMessages = (visit) => transact("readonly", (_, messages) => {
  messages.openCursor().onsuccess = ({ target: { result: cursor } }) => {
    if (cursor) visit(cursor.value);
    cursor?.continue();
  };
});

// Stores those messages of a branch that are not stored yet. `title` is used if the chat is new.
export const addBranch = (id, title, branch) => write({ chat: id }, async (chats, messages) => {
  chats.put({ id, title, ...await settled(chats.get(id)), updated: Date.now(), leaf: branch.at(-1).id });
  const known = new Set(await settled(messages.index("chat").getAllKeys(id)));
  for (const message of branch) if (!known.has(message.id)) messages.put(message);
});

// A message that has been deleted stays so.
export const updateMessage = (message) => write({ chat: message.chat, message }, async (_, messages) => {
  if (await settled(messages.getKey(message.id))) messages.put(message);
});

export const updateChat = (id, fields) => write({ chat: id }, async (chats) => {
  const chat = await settled(chats.get(id));
  if (chat) chats.put({ ...chat, ...fields });
});

export const deleteChat = (id) => write({ chat: id, deleted: true }, async (chats, messages) => {
  chats.delete(id);
  for (const key of await settled(messages.index("chat").getAllKeys(id))) messages.delete(key);
});

// Takes messages back, and their chat if it has no others. If another tab has answered them, they stay.
export const withdrawMessages = (id, keys) => write({ chat: id, withdrawn: keys }, async (chats, messages) => {
  const others = (await messagesOf(messages, id)).filter((message) => !keys.includes(message.id));
  if (others.some((message) => keys.includes(message.parent))) return;
  for (const key of keys) messages.delete(key);
  if (!others.length) chats.delete(id);
});

// Adds the chats and messages that are not stored yet, and counts those messages.
export const mergeChats = (given) => write({}, async (chats, messages) => {
  const [knownChats, known] = await Promise.all([chats, messages].map(async (store) =>
    new Set(await settled(store.getAllKeys()))));
  let count = 0;
  for (const { messages: own, ...chat } of given) {
    const added = own.filter((message) => !known.has(message.id));
    if (added.length && !knownChats.has(chat.id)) chats.put(chat);
    for (const message of added) messages.put(message);
    count += added.length;
  }
  return count;
});

// A page that is closing cannot wait for IndexedDB, so it leaves the message for `recoverMessages`.
export const leaveMessage = (message) => localStorage.setItem(UNSAVED + message.id, JSON.stringify(message));

export async function recoverMessages() {
  for (const [key, text] of Object.entries(localStorage)) {
    if (!key.startsWith(UNSAVED)) continue;
    await updateMessage(JSON.parse(text));
    localStorage.removeItem(key);
  }
}
