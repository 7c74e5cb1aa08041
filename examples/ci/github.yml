# Copy to .github/workflows/assets.yml, and set the two repository variables that `env` names.
name: assets
on: pull_request

env:
  USDTUNE_REPOSITORY: ${{ vars.USDTUNE_REPOSITORY }} # where usdtune's source is
  USDTUNE_REVISION: ${{ vars.USDTUNE_REVISION }} # a tag or commit of it
  ASSETS: robots # the folder with the assets and their run specs

permissions:
  contents: read
  pull-requests: write

jobs:
  assets:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          lfs: true
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/usdtune
          key: usdtune-${{ runner.os }}-${{ env.USDTUNE_REVISION }}
      - name: install
        if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$USDTUNE_REPOSITORY" --rev "$USDTUNE_REVISION" usdtune

      - name: lint
        run: usdtune lint "$ASSETS" --all-variants --format github

      - name: batch
        if: ${{ !cancelled() }}
        run: usdtune batch "$ASSETS" --out runs

      - name: diff
        if: ${{ !cancelled() }}
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          if git lfs ls-files "$BASE" 2>/dev/null | grep -q .; then git lfs fetch origin "$BASE"; fi
          # Status 1 says that something differs, which is no failure here.
          usdtune diff "$ASSETS" --git "$BASE" --format markdown > physics.md || [ $? -eq 1 ]
          cat physics.md >> "$GITHUB_STEP_SUMMARY"

      - name: comment
        # A pull request from a fork has no right to comment, and gets only the summary.
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file physics.md --edit-last --create-if-none

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: runs
          path: runs
