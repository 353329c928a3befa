// What the theme leaves undone: the phone's drawer, and links to hidden code.
addEventListener("click", ({ target }) => {
  const link = target.closest("a[href]");
  link?.closest("dialog")?.close();
  if (link?.matches(".code-link")) {
    document.querySelector(link.hash).closest("details")?.setAttribute("open", "");
  }
});
