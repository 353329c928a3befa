format: jb-book
root: chapters/overview
parts:
  - caption: Liu et al. 2022
    chapters:
      - file: chapters/data
      - file: chapters/tagging
      - file: chapters/planner
      - file: chapters/plan-lengths
      - file: chapters/classifier
      - file: chapters/generation
  - caption: Reference
    chapters:
      - file: chapters/reproducing
      - file: chapters/usage
      - file: chapters/formats
