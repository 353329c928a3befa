format: jb-book
root: chapters/overview
parts:
  - caption: Findings
    chapters:
      - file: chapters/scorecard
      - file: chapters/protocol
      - file: chapters/paper-and-code
      - file: chapters/explorer
  - caption: "Paper 1: Liu et al. 2022"
    chapters:
      - file: chapters/method
      - file: chapters/data
      - file: chapters/tagging
      - file: chapters/planner
      - file: chapters/plan-lengths
      - file: chapters/classifier
      - file: chapters/neurologic
      - file: chapters/generation
      - file: chapters/alpha
      - file: chapters/human-evaluation
      - file: chapters/case-studies
  - caption: "Paper 2: Geluykens et al. 2021"
    chapters:
      - file: chapters/translation
      - file: chapters/translation-results
      - file: chapters/translation-claims
  - caption: Our additions
    chapters:
      - file: chapters/beyond
      - file: chapters/speed
  - caption: Manual
    chapters:
      - file: chapters/reproducing
      - file: chapters/own-system
      - file: chapters/own-domain
      - file: chapters/usage
      - file: chapters/python
      - file: chapters/formats
      - file: chapters/layout
      - file: chapters/credits
