// The theme leaves a phone's drawer open after a link in it is followed.
addEventListener("click", ({ target }) => target.closest("a[href]")?.closest("dialog")?.close());

// A search for "Table 4" finds nearly every page, so the list of tables stands above its results.
addEventListener("DOMContentLoaded", () =>
  document.getElementById("search-results")?.insertAdjacentHTML(
    "beforebegin",
    `<p>See also <a href="chapters/credits.html#papers-tables">the papers’ tables and figures</a>, each linked to ours.</p>`,
  ),
);
