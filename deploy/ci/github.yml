# A nightly audit on GitHub Actions. Copy it to .github/workflows/ in the repository of audit.toml.
# Set the repository's variables SVMCERT_URL and SVMCERT_SHA256 to those of a release archive.
name: Robustness audit

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Make this run the baseline, the first time or after an intended change
        type: boolean
        default: false

permissions:
  contents: read

# Two runs at once would each save a history that lacks the other.
concurrency: svmcert-audit

jobs:
  audit:
    runs-on: ubuntu-24.04
    defaults:
      run: { shell: bash }
    env:
      HISTORY_KEY: svmcert-audit-${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }

      - name: Install svmcert
        env:
          URL: ${{ vars.SVMCERT_URL }}
          SHA256: ${{ vars.SVMCERT_SHA256 }}
        run: |
          cd "$RUNNER_TEMP"
          curl --fail --silent --show-error --location --output svmcert.tar.gz "$URL"
          echo "$SHA256  svmcert.tar.gz" | sha256sum --check
          mkdir svmcert
          tar --extract --file svmcert.tar.gz --directory svmcert --strip-components 1
          echo "$PWD/svmcert" >>"$GITHUB_PATH"

      - name: Restore the history
        uses: actions/cache/restore@v4
        with:
          path: audit-runs
          key: ${{ env.HISTORY_KEY }}
          restore-keys: svmcert-audit-

      # GitHub evicts caches. --require-baseline then stops the audit before any work.
      - name: Audit
        id: audit
        env:
          BASELINE: ${{ inputs.accept && '--accept' || '--require-baseline' }}
        # The deadline stops it in time to write its reports.
        run: |
          before=$(readlink audit-runs/latest || true)
          status=0
          svmcert audit audit.toml --out audit-runs --deadline 330m "$BASELINE" || status=$?
          if [[ $(readlink audit-runs/latest) != "$before" ]]; then
            echo "run=$(realpath audit-runs/latest)" >>"$GITHUB_OUTPUT"
            cat audit-runs/latest/summary.md >>"$GITHUB_STEP_SUMMARY"
          fi
          exit "$status"

      # Whoever can read the repository can download its artifacts, and a pull request can restore
      # its caches. Counterexamples, report.html and the store show samples, so they stay out of both.
      - name: Remove the samples from the history
        id: remove
        if: always() && steps.audit.outputs.run
        env:
          CACHE_SAMPLES: ${{ vars.SVMCERT_CACHE_SAMPLES }}
        run: |
          [[ $CACHE_SAMPLES == true ]] || find audit-runs -type f ! -name lock ! -name baseline.json \
            ! -name audit.json ! -name junit.xml ! -name summary.md ! -name summary.json \
            ! -name index.html ! -name results.csv ! -name changes.csv -delete

      # These two also follow a failed gate or a bad input, unless it leaves `latest` as it was.
      - name: Save the history
        if: always() && steps.remove.outcome == 'success'
        uses: actions/cache/save@v4
        with:
          path: audit-runs
          key: ${{ env.HISTORY_KEY }}

      - name: Upload the summaries and junit.xml
        if: always() && steps.audit.outputs.run
        uses: actions/upload-artifact@v4
        with:
          name: audit-${{ github.run_attempt }}
          path: |
            ${{ steps.audit.outputs.run }}/index.html
            ${{ steps.audit.outputs.run }}/junit.xml
            ${{ steps.audit.outputs.run }}/summary.md
            ${{ steps.audit.outputs.run }}/audit.json
            ${{ steps.audit.outputs.run }}/**/summary.json
