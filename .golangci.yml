version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - forbidigo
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
  settings:
    forbidigo:
      forbid:
        - pattern: ^context\.Cause$
          msg: use errs.Cause, since a caller's cause may be one of the library's signals, such as io.EOF
        - pattern: ^iter\.Pull2?$
          msg: use internal/cursor, since a coroutine is fatal under a loop that calls runtime.LockOSThread
  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        path: '_test\.go$|internal/errs/foreign\.go$'
      # Readers return io.EOF bare, as package io asks, and a wrapped one must not pass for a clean end.
      - linters: [errorlint]
        source: '[=!]= io\.EOF'
      # Signals are compared with ==, so that a caller's error that wraps one does not pass for it.
      - linters: [errorlint]
        source: '[=!]= (pagepool\.ErrRefused|errStopped|errGivenUp|errRegistered|io\.ErrUnexpectedEOF)'
      # Package opaque reaches an embedded handle through its methods. A nolint comment would show in go doc.
      - linters: [unused]
        source: 'struct\{ \w+Handle \}|Handle += opaque\.Of'
      # A deferred Abort is a deferred Close by another name.
      - linters: [errcheck]
        source: 'defer \w+\.Abort\(\)'
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
