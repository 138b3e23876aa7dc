# Takes a diagnosis of a branch. Unless that cause is in hand, repairs it and opens a change.
name: propose-fix
report: report-incident
superseded: ignore
steps:
  - {id: incident, uses: open-incident, next: {new: repair, known: done}}
  - {id: repair, include: repair, next: {failed: failed}}
  - {id: push, uses: push, next: {withheld: failed, nothing: failed}}
  - {id: open, uses: open-fix}
