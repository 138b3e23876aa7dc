# Takes our approval back once the head or the target is not the one that was reviewed.
name: withdraw-approval
superseded: ignore
steps:
  - {id: withdraw, uses: withdraw-stale-approval}
