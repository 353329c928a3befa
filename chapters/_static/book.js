// What the theme leaves undone: the phone's drawer, links to hidden code, and search.
addEventListener("click", ({ target }) => {
  const link = target.closest("a[href]");
  link?.closest("dialog")?.close();
  if (link?.matches(".code-link")) {
    document.querySelector(link.hash).closest("details")?.setAttribute("open", "");
  }
});

document.addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return;

  // Of two equal matches, the earlier in the book comes first.
  const pages = [...document.querySelectorAll(".bd-sidenav a")].map(link => link.pathname);
  const place = name => pages.findIndex(page => page.endsWith(`/${name}.html`));
  Scorer.score = ([name, , , , score]) => score - place(name) / 1000;

  // An excerpt holds what a reader sees.
  const toText = Search.htmlToText;
  const unseen = "details.hide, .code-link, .page-links, .bd-header-article, .onlyprint, noscript";
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    page.querySelectorAll(unseen).forEach(element => element.remove());
    page.querySelectorAll("td, th, li, p, b, small, option").forEach(element => {
      element.before(" ");
      element.after(" ");
    });
    return toText(page.documentElement.outerHTML, anchor).replace(/\s+/g, " ");
  };
});
