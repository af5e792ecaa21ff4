version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Readers return io.EOF bare, as package io asks, and a wrapped one must not pass for a clean end.
      - linters: [errorlint]
        source: '[=!]= io\.EOF'
      # A deferred Abort is a deferred Close by another name.
      - linters: [errcheck]
        source: 'defer \w+\.Abort\(\)'
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
