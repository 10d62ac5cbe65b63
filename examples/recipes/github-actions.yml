# Copy to .github/workflows/. Four machines search disjoint shards, and a last job merges what they
# found. It takes jostle's source from a submodule in tools/jostle, and tests ./my-test.
name: jostle

on: [push, pull_request]

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - run: make -C tools/jostle deb DEB_FOLDER="$PWD"
      - uses: actions/upload-artifact@v4
        with:
          name: package
          path: jostle_*.deb

  search:
    needs: package
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: package
      - run: sudo apt-get update && sudo apt-get install ./jostle_*.deb
      - name: Allow the user namespaces that isolation needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make my-test
      - run: jostle run --time 2m --shard ${{ matrix.shard }}/4 -- ./my-test
      - name: Bundle the findings
        if: failure() && hashFiles('jostle-out/**') != ''
        run: |
          for finding in jostle-out/*/; do
            jostle bundle "$finding" -o "$(basename "$finding")-${{ matrix.shard }}.tar.gz"
          done
      - uses: actions/upload-artifact@v4
        if: failure() && hashFiles('jostle-out/**') != ''
        with:
          name: bundles-${{ matrix.shard }}
          path: "*-${{ matrix.shard }}.tar.gz"

  report:
    needs: search
    if: failure()
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Annotate the guilty lines, and write the summary and JUnit
        if: hashFiles('*.tar.gz') != ''
        run: |
          sudo apt-get update && sudo apt-get install ./jostle_*.deb
          jostle report ./*.tar.gz --format github
          jostle report ./*.tar.gz --format md >> "$GITHUB_STEP_SUMMARY"
          jostle report ./*.tar.gz --format junit > jostle.xml
      - uses: actions/upload-artifact@v4
        with:
          name: junit
          path: jostle.xml
