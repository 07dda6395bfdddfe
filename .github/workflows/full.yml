name: Long proofs

on:
  schedule:
    - cron: "17 3 * * 0"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test-full:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # AppArmor would deny bubblewrap its user namespaces, and the sandbox's tests would skip.
      - run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run
      # This fails without the real data, so no proof skips for the lack of it.
      - run: .venv/bin/gpt2course data
      - run: make test-full
