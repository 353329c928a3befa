// The theme leaves a phone's drawer open after a link in it is followed.
addEventListener("click", ({ target }) => target.closest("a[href]")?.closest("dialog")?.close());
