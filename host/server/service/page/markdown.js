// The Markdown that models write, as DOM nodes. Text only ever becomes text nodes.

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) node.append(child);
  return node;
}

const MOST_DEPTH = 12;
const FENCE = /^( *)(`{3,}(?!.*`)|~{3,})\s*(\S*)/;
const HEADING = /^(#{1,6}) +(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)]) +/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[-|: ]+$/;
const INLINE = new RegExp(
  [
    /\\(?<escaped>[\\`*_~|#])/,
    /(?<!`)(?<ticks>`+)(?!`)(?<code>.+?)(?<!`)\k<ticks>(?!`)/,
    /\*\*(?=\S)(?<strong>.*?[^\s*]\*?)\*\*/,
    /(?<![\w*])(?<mark>[*_])(?=[^\s*_])(?<em>.*?[^\s*_])\k<mark>(?![\w*])/,
    /~~(?<del>.+?)~~/,
    /!?\[(?<label>[^\[\]\n]+)\]\((?<href>https?:\/\/(?:[^\s()]|\([^\s()]*\))+)\)/,
  ].map((pattern) => pattern.source).join("|"),
  "g",
);

function inline(text, depth = 0) {
  if (depth > MOST_DEPTH) return [text];
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(INLINE)) {
    const { escaped, code, label, href } = match.groups;
    const tag = ["strong", "em", "del"].find((name) => match.groups[name]);
    nodes.push(text.slice(end, match.index));
    if (escaped) nodes.push(escaped);
    if (code) nodes.push(element("code", {}, code));
    if (tag) nodes.push(element(tag, {}, inline(match.groups[tag], depth + 1)));
    // An image is a link too, since loading it would tell its host what the address holds.
    if (href) nodes.push(element("a", { href, title: href, target: "_blank", rel: "noreferrer" }, label));
    end = match.index + match[0].length;
  }
  return [...nodes, text.slice(end)];
}

function takeWhile(lines, test) {
  const count = lines.findIndex((line, index) => !test(line, index));
  return lines.splice(0, count < 0 ? lines.length : count);
}

const indentOf = (line) => line.search(/[^ ]|$/);
const outdent = (line, width) => line.slice(Math.min(width, indentOf(line)));
const startsTable = (lines, at) => lines[at].includes("|") && TABLE_RULE.test(lines[at + 1] ?? "");

function codeBlock(lines) {
  const [, indent, fence, language] = lines.shift().match(FENCE);
  const closer = new RegExp(`^\\s*${fence}+\\s*$`);
  const body = takeWhile(lines, (line) => !closer.test(line));
  lines.shift();
  const code = body.map((line) => outdent(line, indent.length)).join("\n");
  const copy = element("button", { type: "button", hidden: !navigator.clipboard }, "Copy");
  copy.onclick = () => navigator.clipboard.writeText(code).then(() => (copy.textContent = "Copied"));
  return element("div", { className: "code" },
    element("div", {}, element("span", {}, language || "text"), copy),
    element("pre", {}, element("code", {}, code)));
}

function list(lines, depth) {
  const start = lines[0].match(ITEM)[2];
  const node = start ? element("ol", { start }) : element("ul");
  for (let item; (item = lines[0]?.match(ITEM)) && !item[2] === !start;) {
    const first = lines.shift().slice(item[0].length);
    const rest = takeWhile(lines, (line) => !line.trim() || indentOf(line) > item[1].length);
    const body = [first, ...rest.map((line) => outdent(line, item[0].length))];
    node.append(element("li", {}, blocks(body, depth + 1)));
  }
  return node;
}

function table(lines) {
  const [head, , ...body] = takeWhile(lines, (line) => line.includes("|"));
  const row = (line, tag) => element("tr", {},
    line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/)
      .map((cell) => element(tag, {}, inline(cell.trim()))));
  return element("div", { className: "table" },
    element("table", {}, row(head, "th"), body.map((line) => row(line, "td"))));
}

// Takes one block from the start of `lines`.
function block(lines, depth) {
  if (FENCE.test(lines[0])) return codeBlock(lines);
  if (HEADING.test(lines[0])) {
    const [, marks, title] = lines.shift().match(HEADING);
    return element(`h${Math.min(marks.length + 1, 6)}`, {}, inline(title));
  }
  if (RULE.test(lines[0])) {
    lines.shift();
    return element("hr");
  }
  if (QUOTE.test(lines[0])) {
    const quoted = takeWhile(lines, (line) => QUOTE.test(line));
    return element("blockquote", {}, blocks(quoted.map((line) => line.replace(QUOTE, "")), depth + 1));
  }
  if (ITEM.test(lines[0])) return list(lines, depth);
  if (startsTable(lines, 0)) return table(lines);
  const goesOn = (line, at) => line.trim() && !startsTable(lines, at) &&
    ![FENCE, HEADING, RULE, QUOTE, ITEM].some((start) => start.test(line));
  return element("p", {}, inline(takeWhile(lines, goesOn).join("\n")));
}

function blocks(lines, depth) {
  if (depth > MOST_DEPTH) return [element("p", {}, lines.join("\n"))];
  const nodes = [];
  while (lines.length) {
    if (lines[0].trim()) nodes.push(block(lines, depth));
    else lines.shift();
  }
  return nodes;
}

// Blocks that have not changed stay, and so does a selection within them.
export function showMarkdown(target, text) {
  const nodes = blocks(text.split(/\r?\n/), 0);
  nodes.forEach((node, index) => {
    const old = target.children[index];
    if (!old) target.append(node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  while (target.children.length > nodes.length) target.lastChild.remove();
}
