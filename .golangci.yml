version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - exhaustive
    - godoclint
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - usetesting
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Tests use seeded random numbers, made-up tokens and paths of their own.
      - path: _test\.go|^internal/testing/listmodel/
        linters: [gosec]
      # The examples open the files that their user names.
      - path: ^examples/
        linters: [gosec]
        text: "G304|G703"
      # The fake delivers webhooks to the URLs that its user has registered.
      - path: ^ptaastest/webhooks_deliveries\.go
        linters: [gosec]
        text: "G704"

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
