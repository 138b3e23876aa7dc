# The end of `land` alone, for a change that somebody else merged first.
name: tidy
superseded: ignore
steps:
  - {id: tidy, uses: tidy-up}
