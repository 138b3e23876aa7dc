# Merges the commit that the person saw, once its CI is green.
name: merge
report: reply
steps:
  - {id: green, uses: wait-for-green, next: {refused: failed}}
  - {id: merge, uses: merge, superseded: ignore, next: {refused: failed}}
