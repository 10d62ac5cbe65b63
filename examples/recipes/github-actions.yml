# Copy to .github/workflows/. Four machines each search a quarter of the tests, and a last job
# merges what they found. It takes jostle's source from a submodule in tools/jostle. Put your own
# build and test commands in place of CMake's.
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
      - run: cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo && cmake --build build
      - run: >-
          jostle suite --time 5m --shard ${{ matrix.shard }}/4 --junit jostle-out/junit.xml
          -- ctest --test-dir build
      - name: Keep the suite's page and its JUnit XML
        uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report-${{ matrix.shard }}
          path: |
            jostle-out/*.html
            jostle-out/junit.xml
      - name: Bundle the findings
        if: failure() && hashFiles('jostle-out/*/finding.json') != ''
        run: |
          for finding in jostle-out/*-*/; do
            jostle bundle "$finding" -o "$(basename "$finding")-${{ matrix.shard }}.tar.gz"
          done
      - uses: actions/upload-artifact@v4
        if: failure() && hashFiles('jostle-out/*/finding.json') != ''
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
          pattern: "{package,bundles-*}"
          merge-multiple: true
      - name: Annotate the guilty lines, and write the summary
        if: hashFiles('*.tar.gz') != ''
        run: |
          sudo apt-get update && sudo apt-get install ./jostle_*.deb
          jostle report ./*.tar.gz --format github
          jostle report ./*.tar.gz --format md >> "$GITHUB_STEP_SUMMARY"
