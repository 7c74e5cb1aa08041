- id: usdtune-lint
  name: usdtune lint
  description: Checks the physics of OpenUSD robot assets.
  entry: usdtune lint
  language: rust
  files: (?i)(\.usd[acz]?|usdtune-lint\.(ya?ml|json))$
  # A changed layer can only be judged within the stages that use it.
  pass_filenames: false
  args: [.]
