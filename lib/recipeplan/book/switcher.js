// Shows the panels whose data attributes match the controls, and keeps the choice in the address.
(root => {
  const controls = [...root.querySelectorAll("select, input")];
  const hasAddress = !document.getElementById("jupyter-config-data"); // JupyterLab's is its own
  const choices = control =>
    control.options ? [...control.options].map(o => o.value) : JSON.parse(control.dataset.stops);
  const chosen = control => (control.options ? control.value : choices(control)[control.value]);
  const defaults = controls.map(chosen);

  // Sphinx's search keeps its words for the page that a result opens.
  const inBook = typeof DOCUMENTATION_OPTIONS !== "undefined";
  const searched = inBook && localStorage.getItem("sphinx_highlight_terms")?.match(/[\p{L}\d]+/gu);
  const found = control =>
    control.options && searched && choices(control).find(name => searched.every(w => name.includes(w)));

  function show() {
    for (const panel of root.querySelectorAll(".panel")) {
      panel.hidden = controls.some(c => (panel.dataset[c.name] ?? chosen(c)) !== chosen(c));
    }
    for (const slider of controls.filter(control => !control.options)) {
      slider.setAttribute("aria-valuetext", chosen(slider));
      slider.closest("label").querySelector("b").textContent = chosen(slider);
    }
  }

  const asked = control => new URLSearchParams(location.search).get(control.name) ?? found(control);
  const isAsked = control => choices(control).includes(asked(control));

  function readAddress() {
    controls.forEach((control, n) => {
      const value = isAsked(control) ? asked(control) : defaults[n];
      control.value = control.options ? value : choices(control).indexOf(value);
    });
    show();
  }

  function writeAddress({ target }) {
    const address = new URL(location);
    address.hash = "";
    address.searchParams.set(target.name, chosen(target));
    history[target.options ? "pushState" : "replaceState"](null, "", address);
  }

  root.addEventListener("input", show);
  if (hasAddress) {
    root.addEventListener("change", writeAddress);
    addEventListener("popstate", readAddress);
    readAddress();
    if (!location.hash && controls.some(isAsked)) addEventListener("load", () => root.scrollIntoView());
  }
  show();
})(document.currentScript.parentElement);
