// Files that go with a message: a picture is {name, url}, with a data URL, and a text file is {name, text}.
import { element, icon } from "./dom.js";

const MIB = 1 << 20;
const MOST_TEXT = MIB;
const MOST_PICTURE = 32 * MIB;
const MOST_SIDE = 2048;
const MOST_UNCHANGED = 2 * MIB; // each turn sends all of a chat's pictures again
const SERVER_FORMATS = { "image/png": /^\x89PNG/, "image/jpeg": /^\xFF\xD8\xFF/, "image/webp": /^RIFF[^]{4}WEBP/ };

const dataUrl = (blob) => new Promise((resolve, reject) => {
  const reader = new FileReader();
  reader.onload = () => resolve(reader.result);
  reader.onerror = () => reject(reader.error);
  reader.readAsDataURL(blob);
});

// `type` is set if the server reads the file's format.
async function readPicture(file, type) {
  if (file.size > MOST_PICTURE) throw new Error(`a picture may have ${MOST_PICTURE / MIB} MiB at most.`);
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error("this picture is damaged, or of a kind that the browser cannot read.");
  });
  const scale = Math.min(1, MOST_SIDE / Math.max(bitmap.width, bitmap.height));
  if (type && scale === 1 && file.size <= MOST_UNCHANGED) return dataUrl(new Blob([file], { type }));
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.max(1, Math.round(side * scale)));
  const context = new OffscreenCanvas(width, height).getContext("2d");
  Object.assign(context, { fillStyle: "white", imageSmoothingQuality: "high" });
  context.fillRect(0, 0, width, height);
  context.drawImage(bitmap, 0, 0, width, height);
  return dataUrl(await context.canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 }));
}

async function readText(file, start) {
  const notText = new Error("it is neither a picture nor text in UTF-8 or UTF-16.");
  if (start.startsWith("%PDF-")) throw new Error("a PDF cannot be read. Attach its text, or pictures of it.");
  if (file.size > MOST_TEXT) throw new Error(`only a picture may be over ${MOST_TEXT / MIB} MiB.`);
  const encoding = { "\xFF\xFE": "utf-16le", "\xFE\xFF": "utf-16be" }[start.slice(0, 2)] ?? "utf-8";
  const bytes = await file.arrayBuffer();
  let text;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw notText;
  }
  if (text.includes("\0")) throw notText;
  return text.replace(/\r\n?/g, "\n");
}

export async function readAttachment(file) {
  const { name } = file;
  try {
    const start = String.fromCharCode(...new Uint8Array(await file.slice(0, 12).arrayBuffer()));
    const type = Object.keys(SERVER_FORMATS).find((each) => SERVER_FORMATS[each].test(start));
    const isPicture = type || /^image\/(?!svg)/.test(file.type);
    return isPicture ? { name, url: await readPicture(file, type) } : { name, text: await readText(file, start) };
  } catch (error) {
    throw new Error(`${name}: ${error.message}`);
  }
}

// A text file under its name, in a fence that nothing in it can close.
export function quoteFile({ name, text }) {
  const longest = (text.match(/`{3,}/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `File: ${name}\n${fence}\n${text.replace(/\n$/, "")}\n${fence}`;
}

export function attachmentView({ name, url }, ...buttons) {
  const shown = url ? [element("img", { src: url, alt: name })] : [icon("file"), element("span", {}, name)];
  return element("div", { className: url ? "picture" : "file", title: name }, shown, buttons);
}
