// A model's Markdown as elements. Its HTML is shown as text, and DOMPurify lets through only what is listed here.
import { codeBlock } from "./code.js";
import { element, patch } from "./dom.js";
import { typeset } from "./maths.js";
import { MARK, mask, unmask } from "./verbatim.js";

// marked takes quadratic time in each of these, and a model that repeats itself would freeze the page.
const MOST_PARAGRAPH = 20_000;
const MOST_EMPHASIS_MARKS = 500;
const MOST_COLUMNS = 100;

const ALLOWED = {
  ALLOWED_TAGS: "p br hr h2 h3 h4 h5 h6 em strong del a code pre blockquote ul ol li table thead tbody tr th td"
    .split(" "),
  ALLOWED_ATTR: ["href", "class", "start", "align"],
  ADD_URI_SAFE_ATTR: ["start", "align"],
  ALLOWED_URI_REGEXP: /^(?:https?:\/\/|mailto:)/i,
  RETURN_DOM_FRAGMENT: true,
};

marked.use({
  breaks: true,
  mangle: false,
  // Undefined is no match, and false leaves the text to marked's own rule.
  tokenizer: {
    html() {},
    tag() {},
    table: (text) => (text.split("\n", 1)[0].split("|").length > MOST_COLUMNS + 2 ? undefined : false),
    // One tilde means "about".
    del: (text) => (text.startsWith("~~") ? false : undefined),
  },
  renderer: {
    // The page has the only h1.
    heading: (html, level) => `<h${Math.min(level + 1, 6)}>${html}</h${Math.min(level + 1, 6)}>`,
    checkbox: (checked) => (checked ? "☑ " : "☐ "),
    // Loading an image would tell its host what the address holds, so it is a link.
    image(href, title, text) {
      return this.link(href, title, text || "image");
    },
  },
});

class BoundedLexer extends marked.Lexer {
  inlineTokens(text, tokens = []) {
    const fits = text.length <= MOST_PARAGRAPH && (text.match(/\*+|_+/g)?.length ?? 0) <= MOST_EMPHASIS_MARKS;
    if (fits) return super.inlineTokens(text, tokens);
    tokens.push({ type: "text", raw: text, text: element("p", { innerText: text }).innerHTML });
    return tokens;
  }
}

function restorePieces(root, pieces) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const marks = [];
  while (walker.nextNode()) if (walker.currentNode.data.search(MARK) >= 0) marks.push(walker.currentNode);
  for (const node of marks) {
    const inCode = node.parentElement?.closest("code");
    node.replaceWith(...node.data.split(MARK).map((part, at) => {
      const piece = at % 2 ? pieces[part] : null;
      return piece?.tex && !inCode ? typeset(piece) : piece?.source ?? part;
    }));
  }
  root.normalize();
  for (const link of root.querySelectorAll("a[href]")) {
    link.href = unmask(link.getAttribute("href").replace(/%EE%80%8[01]/g, decodeURI), pieces);
  }
  for (const code of root.querySelectorAll("code[class]")) code.className = unmask(code.className, pieces);
}

function decorate(root) {
  for (const code of root.querySelectorAll("pre > code")) {
    const language = code.className.replace("language-", "");
    code.parentElement.replaceWith(codeBlock(code.textContent.replace(/\n$/, ""), language));
  }
  for (const link of root.querySelectorAll("a")) {
    if (link.getAttribute("href")) Object.assign(link, { title: link.href, target: "_blank", rel: "noreferrer" });
    else link.replaceWith(...link.childNodes);
  }
  for (const table of root.querySelectorAll("table")) {
    const frame = element("div", { className: "table" });
    table.replaceWith(frame);
    frame.append(table);
  }
}

function renderBlock({ raw }, links, pieces) {
  const lexer = new BoundedLexer();
  Object.assign(lexer.tokens.links, links);
  const node = element("div", { dir: "auto" }, DOMPurify.sanitize(marked.parser(lexer.lex(raw)), ALLOWED));
  restorePieces(node, pieces);
  decorate(node);
  return node;
}

// Shows a text that may grow. Only the blocks that changed are drawn again.
export class MarkdownView {
  #text = "";
  #keys = []; // what each child of `node` was drawn from

  constructor(className) {
    this.node = element("div", { className: `markdown ${className}` });
  }

  show(text) {
    if (text === this.#text) return;
    this.#text = text;
    try {
      // marked sees a fence that is still open only if the text ends with a line end.
      this.#showBlocks(mask(text.replace(/\r\n?/g, "\n") + (text.endsWith("\n") ? "" : "\n")));
    } catch {
      // Quotes or lists that are nested thousands deep overflow the stack.
      this.#keys = [];
      this.node.replaceChildren(element("div", { className: "plain", dir: "auto" }, text));
    }
  }

  #showBlocks({ masked, pieces }) {
    const lexer = new marked.Lexer();
    const blocks = lexer.blockTokens(masked).filter(({ type }) => type !== "space");
    const { links } = lexer.tokens;
    const targets = JSON.stringify(links);
    const shown = [...this.node.children];
    this.#keys = blocks.map((block, index) => {
      const key = targets + unmask(block.raw, pieces);
      if (!shown[index]) this.node.append(renderBlock(block, links, pieces));
      else if (key !== this.#keys[index]) patch(shown[index], renderBlock(block, links, pieces));
      return key;
    });
    shown.slice(blocks.length).forEach((node) => node.remove());
  }
}
