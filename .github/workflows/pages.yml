name: Publish the book

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: pages

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/recipeplan
          key: downloads-${{ hashFiles('lib/recipeplan/settings.py') }}
          restore-keys: downloads-
      - name: Install torch's CPU wheel, which is gigabytes smaller than the default
        run: |
          python -m venv .venv
          pipx run uv pip install --python .venv --torch-backend cpu -c constraints.txt torch
      - run: make book
      - uses: actions/upload-pages-artifact@v5
        with:
          path: build/html

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
