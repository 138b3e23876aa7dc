# Tells people without write access that they cannot command us, in one comment on each change.
name: refusal
superseded: ignore
steps:
  - {id: say, uses: reply}
