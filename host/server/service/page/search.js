import { scanMessages } from "./store.js";

// Without case and accents.
const folded = (text) => text.normalize("NFD").replace(/[\u0300-\u036F]/g, "").toLowerCase();

// The words around the first place where `word` stands in the text.
function excerpt(text, word) {
  const words = text.split(/\s+/);
  const first = Math.max(0, words.findIndex((each) => folded(each).includes(word)) - 1);
  return (first ? "…" : "") + words.slice(first, first + 12).join(" ");
}

// The chats that have every word of the query in their title, messages or files, each with an `excerpt`.
export async function searchChats(chats, query) {
  const words = folded(query).split(/\s+/).filter(Boolean);
  if (!words.length) return chats;
  const results = new Map(chats.map((chat) =>
    [chat.id, { ...chat, missing: words.filter((word) => !folded(chat.title).includes(word)) }]));
  await scanMessages(({ chat, content, attachments = [] }) => {
    const result = results.get(chat);
    if (!result?.missing.length) return;
    const text = [content, ...attachments.flatMap((each) => [each.name, each.text])].join("\n");
    const plain = folded(text);
    const found = result.missing.filter((word) => plain.includes(word));
    if (found.length) result.excerpt ??= excerpt(text, found[0]);
    result.missing = result.missing.filter((word) => !found.includes(word));
  });
  return [...results.values()].filter(({ missing }) => !missing.length);
}
