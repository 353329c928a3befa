format: jb-book
root: chapters/overview
parts:
  - caption: Findings
    chapters:
      - file: chapters/scorecard
      - file: chapters/paper-and-code
      - file: chapters/explorer
  - caption: Liu et al. 2022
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
  - caption: Our decoder
    chapters:
      - file: chapters/beyond
      - file: chapters/strict
      - file: chapters/speed
  - caption: Geluykens et al. 2021
    chapters:
      - file: chapters/translation
      - file: chapters/translation-results
      - file: chapters/translation-claims
  - caption: Reference
    chapters:
      - file: chapters/reproducing
      - file: chapters/own-domain
      - file: chapters/usage
      - file: chapters/python
      - file: chapters/formats
      - file: chapters/layout
      - file: chapters/credits
