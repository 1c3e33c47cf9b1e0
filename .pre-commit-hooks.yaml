- id: tool-surface-check
  name: tool-surface check
  description: Fails if the tools that a model is shown differ from their lock files.
  entry: tool-surface check
  language: python
  # Any file, or a dependency, can change a server's tools.
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
