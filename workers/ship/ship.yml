# From uncommitted changes, or a branch that was pushed by hand, to an open change. `land` goes on from there.
name: ship
report: report-shipping
superseded: ignore
steps:
  - {id: replay, uses: replay-work, next: {ready: secrets, conflicts: resolve, nothing: done}}
  - {id: resolve, uses: resolve-conflicts, max_visits: 100, next: {unresolved: resolve}} # see `bound_conflicts`
  - {id: guard, uses: guard, next: {returned: resolve}}
  - {id: resolved, uses: take-resolution}
  - {id: secrets, uses: screen-secrets, next: {failed: failed}}
  - {id: intent, uses: infer-intent}
  - {id: checks, uses: check-work, next: {failed: failed}}
  - {id: commit, uses: commit-work}
  - {id: open, uses: open-change, next: {withheld: failed, nothing: failed}}
  - {id: hand-over, uses: start-landing, next: done}
