title: recipeplan
author: The recipeplan authors
copyright: "2027"
only_build_toc_files: true
bibtex_bibfiles: [references.bib]

repository:
  url: "" # such as https://github.com/OWNER/NAME; REPOSITORY_URL overrides it
  branch: main

html:
  baseurl: "" # the published book's address, if it is not the repository's on GitHub Pages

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
      home_page_in_toc: true
      extra_footer: >-
        The titles and ingredients that we quote are their authors'. Text from the
        <a href="https://en.wikibooks.org/wiki/Cookbook">Wikibooks Cookbook</a> is by its
        contributors, under <a href="https://creativecommons.org/licenses/by-sa/4.0/">CC BY-SA 4.0</a>.

# What `make pdf` prints.
report:
  title: "Plans and translations for recipe generation: a reproduction of two papers"
  sections: # each lists chapters, and tags that bring cells from any chapter
    Abstract: [abstract]
    The claims: [overview]
    Method: [protocol, method, data, tagging, translation, training]
    "Results: Liu et al. (2022)":
      [planner, plan-lengths, classifier, generation, human-evaluation, case-studies]
    "Results: Geluykens et al. (2021)": [translation-results]
    Beyond the papers: [beyond]
    What was easy and what was hard: [lessons]
    Conclusion: [conclusion]
  papers: # whose tables and figures a chapter's captions name
    translation: Geluykens et al.
    translation-results: Geluykens et al.
    others: Liu et al.
