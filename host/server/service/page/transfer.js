// Chats as files: one as Markdown, for reading, or all as JSON, which can be imported again.
import { quoteFile } from "./attachments.js";
import { element } from "./dom.js";
import { listChats, mergeChats, readChat } from "./store.js";

const FORMAT = "tensai-chats/1";
const MOST_MIB = 500; // a browser's longest string is little more

function download(name, type, parts) {
  const href = URL.createObjectURL(new Blob(parts, { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const quotePicture = ({ name, url }) => `![${name.replace(/[[\]\\]/g, "\\$&")}](${url})`;

function asMarkdown({ role, model, content, reasoning, attachments = [] }) {
  return [
    `## ${role === "user" ? "You" : model || "Assistant"}`,
    ...attachments.map((each) => (each.url ? quotePicture(each) : quoteFile(each))),
    reasoning?.trim().replace(/^/gm, "> "),
    content,
  ].filter(Boolean).join("\n\n");
}

// The branch that is shown.
export function exportChat(chat) {
  const name = chat.title.replace(/[^\p{L}\p{M}\p{N}]+/gu, " ").trim().slice(0, 60) || "chat";
  download(`${name}.md`, "text/markdown", [[`# ${chat.title}`, ...chat.branch().map(asMarkdown)].join("\n\n"), "\n"]);
}

export async function exportAll() {
  const chats = await Promise.all((await listChats()).map(({ id }) => readChat(id)));
  download("tensai-chats.json", "application/json", [JSON.stringify({ format: FORMAT, chats: chats.filter(Boolean) })]);
}

const isText = (value) => typeof value === "string";
const isId = (value) => isText(value) && /^[\w-]+$/.test(value);
const isTime = (value) => Number.isFinite(value) && !Number.isNaN(new Date(value).getTime());
const optional = (test) => (value) => value === undefined || test(value);
const isAttachment = (each) => isText(each?.name) &&
  (each.url === undefined ? isText(each.text) : isText(each.url) && /^data:image\/\w+;base64,[\w+/=]*$/.test(each.url));

const isTitle = (value) => isText(value) && value !== "";

const CHAT = { id: isId, title: isTitle, updated: isTime, leaf: isText, messages: Array.isArray };
const MESSAGE = { id: isId, time: isTime, content: isText, role: (role) => ["user", "assistant"].includes(role) };
const QUESTION = { attachments: (list) => Array.isArray(list) && list.every(isAttachment) };
const REPLY = {
  model: isText,
  reasoning: isText,
  state: (state) => isText(state) && !(state in {}),
  error: optional(isText),
  ...Object.fromEntries(["tokens", "speed", "thought"].map((name) => [name, optional(Number.isFinite)])),
};

// The fields of `value` that `tests` names, if they all pass.
function checked(value, tests, place) {
  return Object.fromEntries(Object.entries(tests).map(([name, test]) => {
    if (!test(value?.[name])) throw new Error(`${place} has no valid "${name}".`);
    return [name, value[name]];
  }));
}

function checkedChat(given, place, ids) {
  const chat = checked(given, CHAT, place);
  const earlier = new Map();
  chat.messages = chat.messages.map((each, index) => {
    const isQuestion = each?.role === "user";
    // A parent comes before its children, so there is no cycle. A reply's parent is a question.
    const parent = (id) => (isQuestion ? id === "" || earlier.has(id) : earlier.get(id) === "user");
    const id = (value) => isId(value) && !ids.has(value);
    const tests = { ...MESSAGE, ...(isQuestion ? QUESTION : REPLY), id, parent };
    const message = checked(each, tests, `message ${index + 1} of ${place}`);
    ids.add(message.id);
    earlier.set(message.id, message.role);
    return { ...message, chat: chat.id };
  });
  return chat;
}

// Says how it went. A file with any fault changes nothing.
export async function importChats(file) {
  try {
    if (file.size > MOST_MIB << 20) throw new Error(`it has more than ${MOST_MIB} MiB.`);
    const { format, chats } = JSON.parse(await file.text()) ?? {};
    if (format !== FORMAT || !Array.isArray(chats)) throw new Error("it was not made by “Export all chats”.");
    const ids = new Set();
    const count = await mergeChats(chats.map((chat, index) => checkedChat(chat, `chat ${index + 1}`, ids)));
    return `${file.name}: added ${count} ${count === 1 ? "message" : "messages"}.`;
  } catch (error) {
    return `${file.name} was not imported: ${error.message}`;
  }
}
