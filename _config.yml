title: recipeplan
author: The recipeplan authors
copyright: "2026"
only_build_toc_files: true
bibtex_bibfiles: [references.bib]

repository:
  url: "" # such as https://github.com/OWNER/NAME; REPOSITORY_URL overrides it
  branch: main

execute:
  execute_notebooks: "off" # papermill has run them

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

sphinx:
  extra_extensions:
    - recipeplan.book.building
  config:
    html_math_renderer: mathml
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    html_static_path: [chapters/_static]
    html_css_files: [book.css]
    html_js_files: [book.js]
    bibtex_default_style: plain
    myst_heading_anchors: 2
    nb_output_stderr: remove # progress bars
    html_theme_options:
      navbar_persistent: [] # else the theme shows two search boxes
      extra_footer: >-
        The open corpus is the <a href="https://en.wikibooks.org/wiki/Cookbook">Wikibooks Cookbook</a>,
        by its contributors, under
        <a href="https://creativecommons.org/licenses/by-sa/4.0/">CC BY-SA 4.0</a>.
