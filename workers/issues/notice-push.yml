# A writer has pushed to the issue's change, which a parked run would not hear of.
name: notice-push
superseded: ignore
steps:
  - {id: notice, uses: notice-push}
