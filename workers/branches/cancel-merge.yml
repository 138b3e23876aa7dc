# A forge's auto-merge can outlive a push, and would then merge what nobody asked for.
name: cancel-merge
superseded: ignore
steps:
  - {id: cancel, uses: cancel-merge}
