name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/gpt2course
          key: data-${{ hashFiles('gpt2course/data/*.py') }}
      # A page or a deck runs again only if something that it uses has changed.
      - uses: actions/cache@v4
        with:
          path: |
            _build/pages
            _build/slides
          key: outputs-${{ github.sha }}
          restore-keys: outputs-
      # AppArmor would deny bubblewrap its user namespaces, and the sandbox's tests would skip.
      - run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run
        env:
          GPT2COURSE_ADDRESS: ${{ github.server_url }}/${{ github.repository }}
      # Publish no stand-ins. The first fails without the real data, so the second cannot skip.
      - run: .venv/bin/gpt2course data
      - run: .venv/bin/pytest tests/browser/test_site_files.py -k real_gpt2
      - uses: actions/upload-pages-artifact@v3
        with:
          path: _build/html

  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
