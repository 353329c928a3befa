format: jb-book
root: chapters/overview
parts:
  - caption: Findings
    chapters:
      - file: chapters/protocol
  - caption: "Liu et al. 2022"
    chapters:
      - file: chapters/method
      - file: chapters/data
      - file: chapters/tagging
      - file: chapters/planner
      - file: chapters/plan-lengths
      - file: chapters/classifier
      - file: chapters/generation
      - file: chapters/human-evaluation
      - file: chapters/case-studies
  - caption: "Geluykens et al. 2021"
    chapters:
      - file: chapters/translation
      - file: chapters/translation-results
  - caption: Beyond the papers
    chapters:
      - file: chapters/beyond
  - caption: Manual
    chapters:
      - file: chapters/reproducing
      - file: chapters/own-system
      - file: chapters/usage
      - file: chapters/python
      - file: chapters/formats
      - file: chapters/credits
