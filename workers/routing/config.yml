# Says what is wrong with the repository's settings, in one comment on each change.
name: config
superseded: ignore
steps:
  - {id: say, uses: reply}
